"""Ways to fill a new parameter, as in `Parameter((4, 8), init.normal(std=0.02))`."""

from abele._core.nn import Initialiser, constant, normal, uniform

__all__ = ["Initialiser", "constant", "normal", "uniform"]
