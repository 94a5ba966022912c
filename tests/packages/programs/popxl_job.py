"""A job of any size, which needs every package and the plug-in for oneDNN."""

import numpy as np

import popart
import popdist
import popxl
from popxl import ops

ir = popxl.Ir(replication="popdist")
with ir.main_graph:
    image = popxl.variable(np.ones((1, 8, 6, 6), np.float32))
    weight = popxl.variable(np.ones((8, 8, 3, 3), np.float32))
    output = popxl.d2h_stream((1, 8, 4, 4), popxl.float32)
    ops.host_store(output, ops.collectives.replicated_all_reduce(ops.conv(image, weight)))

with popxl.Session(ir, "ipu_model") as session:
    result = session.run()[output]
if popdist.getInstanceIndex() == 0:
    print(popart.versionString(), np.unique(result))
