#pragma once

#include <cstdint>
#include <string>

#include "ir/ops.h"
#include "ir/reference/array.h"

namespace abele::ir::reference {

/// Equal on the replicas that may carry out `op` together.
std::string describe(CollectiveOp op);

/// What `replica` gets for one input of `op`, from `all`, the inputs of its group's members.
Array evaluate(CollectiveOp op, TensorType result, int64_t replica, const Array& all);

}  // namespace abele::ir::reference
