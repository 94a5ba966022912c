"""Calls of subgraphs."""

from abele.ops import CallSiteInfo, call, call_with_info

__all__ = ["CallSiteInfo", "call", "call_with_info"]
