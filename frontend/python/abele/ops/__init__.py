"""Operations on tensors.

Each appends to the current graph, and raises at once if its arguments do not fit. One whose name
ends in "_" overwrites its first operand or makes a view of it.
"""

from abele._core.ops import *
from abele.ops import collectives as collectives
from abele.ops import var_updates as var_updates
