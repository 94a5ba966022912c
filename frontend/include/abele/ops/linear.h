#pragma once

#include "abele/export.h"
#include "abele/location.h"
#include "abele/tensor.h"

namespace abele::ops {

/// The matrix product by NumPy's rules: leading axes broadcast, and an operand may be a vector.
ABELE_API Tensor matmul(const Tensor& lhs, const Tensor& rhs, Location where = {});

}  // namespace abele::ops
