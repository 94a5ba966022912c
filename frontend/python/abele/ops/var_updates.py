"""The pieces of optimizers.

Each update overwrites `t` and returns an alias of it. `X` has the shape of `t`, and is cast to its
dtype. A factor or hyperparameter is a number or a tensor of one element.
"""

from abele._core.var_updates import *
