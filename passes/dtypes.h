#pragma once

#include "abele/dtype.h"
#include "mlir/IR/Types.h"

namespace abele::passes {

DType dtype_of_element(mlir::Type element);

}  // namespace abele::passes
