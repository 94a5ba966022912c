#pragma once

#include <cstdint>

#include "ir/ops.h"
#include "ir/reference/array.h"

namespace abele::ir::reference {

/// What `replica` gets for one input of `op`, from `all`, the inputs of its group's members.
Array evaluate(CollectiveOp op, TensorType result, int64_t replica, const Array& all);

}  // namespace abele::ir::reference
