"""Functions that build graphs from graphs."""

from abele._core.transforms import *
