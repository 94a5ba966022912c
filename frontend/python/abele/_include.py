"""Where a compiler finds the header for kernels."""

from pathlib import Path


def get_include() -> str:
    """Return the folder that holds abele/kernel.h, for building the kernels of `custom_call`."""
    return str(Path(__file__).with_name("include"))
