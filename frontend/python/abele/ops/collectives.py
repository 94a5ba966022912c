"""What the replicas of each `group` do together. By default they are all one group.

Its n members rank by their replica index, and must all reach the same collectives in the same
order. An `op` is "add", "mean", "mul", "min", "max", "square_add" (the sum of squares), "and" or
"or". The result keeps the dtype, so the last two give 0 or 1.
"""

from abele._core.collectives import *
