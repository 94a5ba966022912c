"""Seeds for the random ops, made on the host."""

from abele.random_seed import MAX_UINT64, create_seeds, two_uint32_to_uint64, uint64_to_two_uint32

__all__ = ["MAX_UINT64", "create_seeds", "two_uint32_to_uint64", "uint64_to_two_uint32"]
