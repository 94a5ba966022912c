#pragma once

// Each function of `abele::ops` appends to the current graph, and throws at once if its arguments
// do not fit. One whose name ends in "_" overwrites its first operand or makes a view of it.

#include "abele/ops/call.h"
#include "abele/ops/elementwise.h"
#include "abele/ops/io.h"
#include "abele/ops/linear.h"
#include "abele/ops/loss.h"
#include "abele/ops/reduce.h"
#include "abele/ops/shape.h"
#include "abele/ops/var_updates.h"
