"""Branches."""

from abele.ops import ConditionalSiteInfo, conditional, conditional_with_info

__all__ = ["ConditionalSiteInfo", "conditional", "conditional_with_info"]
