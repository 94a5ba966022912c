#pragma once

// Each function of `abele::ops` appends to the current graph, and throws at once if its arguments
// do not fit. One whose name ends in "_" overwrites its first operand or makes a view of it.

#include "abele/ops/attention.h"
#include "abele/ops/call.h"
#include "abele/ops/collectives.h"
#include "abele/ops/control_flow.h"
#include "abele/ops/convolution.h"
#include "abele/ops/custom_call.h"
#include "abele/ops/einsum.h"
#include "abele/ops/elementwise.h"
#include "abele/ops/float8.h"
#include "abele/ops/indexed.h"
#include "abele/ops/io.h"
#include "abele/ops/linear.h"
#include "abele/ops/loss.h"
#include "abele/ops/normalisation.h"
#include "abele/ops/pooling.h"
#include "abele/ops/print.h"
#include "abele/ops/random.h"
#include "abele/ops/reduce.h"
#include "abele/ops/remote.h"
#include "abele/ops/resample.h"
#include "abele/ops/shape.h"
#include "abele/ops/slice.h"
#include "abele/ops/sort.h"
#include "abele/ops/var_updates.h"
