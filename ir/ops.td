// Every op of the dialect.

include "ir/ops_collective.td"
include "ir/ops_composite.td"
include "ir/ops_elementwise.td"
include "ir/ops_indexed.td"
include "ir/ops_kernel.td"
include "ir/ops_program.td"
include "ir/ops_tensor.td"
