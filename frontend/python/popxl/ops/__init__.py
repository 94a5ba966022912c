"""Operations on tensors: Abele's own, but for those whose PopXL form differs."""

from typing import TYPE_CHECKING

import abele
from popxl.ops import collectives as collectives
from popxl.ops import utils as utils
from popxl.ops import var_updates as var_updates
from popxl.ops._copies import io_tile_copy as io_tile_copy
from popxl.ops._copies import ipu_copy as ipu_copy
from popxl.ops._hinted import gather as gather
from popxl.ops._hinted import groupedgather as groupedgather
from popxl.ops._hinted import matmul as matmul
from popxl.ops._hinted import matmul_pow2scaled as matmul_pow2scaled
from popxl.ops._hinted import scatter as scatter
from popxl.ops._hinted import scatter_reduce as scatter_reduce
from popxl.ops._hinted import tied_gather as tied_gather
from popxl.ops._hinted import topk as topk
from popxl.ops._normalise import layer_norm as layer_norm
from popxl.ops._normalise import softmax as softmax

# Each of these modules is loaded now, so that no later import puts it in its function's place.
from popxl.ops.call import call as call
from popxl.ops.conditional import conditional as conditional
from popxl.ops.conv import PadType as PadType
from popxl.ops.conv import conv as conv
from popxl.ops.conv import conv_pow2scaled as conv_pow2scaled
from popxl.ops.conv import conv_transpose as conv_transpose
from popxl.ops.conv import conv_transpose_pow2scaled as conv_transpose_pow2scaled
from popxl.ops.repeat import repeat as repeat

if TYPE_CHECKING:
    # To a type checker the first meaning of a name holds, as it does below.
    from abele.ops import *  # type: ignore[assignment,no-redef]

for _name, _op in vars(abele.ops).items():
    if not _name.startswith("_"):
        globals().setdefault(_name, _op)
