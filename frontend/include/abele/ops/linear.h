#pragma once

#include <utility>

#include "abele/export.h"
#include "abele/location.h"
#include "abele/tensor.h"

namespace abele::ops {

/// The matrix product by NumPy's rules: leading axes broadcast, and an operand may be a vector.
ABELE_API Tensor matmul(const Tensor& lhs, const Tensor& rhs, Location where = {});
/// The same, rounded once to `output_type`. Integers are summed in it, if it is wider than theirs.
ABELE_API Tensor matmul(const Tensor& lhs, const Tensor& rhs, DType output_type,
                        Location where = {});

/// The rising eigenvalues (..., n) of symmetric matrices (..., n, n), of float32 or float64, and
/// their eigenvectors as columns. It suits many small matrices, and has no gradient.
ABELE_API std::pair<Tensor, Tensor> eigh(const Tensor& t, Location where = {});

}  // namespace abele::ops

namespace abele::detail {

/// Python's `@`. Like the other operators, it takes host data beside a tensor.
ABELE_API Tensor matmul_operator(const Operand& lhs, const Operand& rhs);

}  // namespace abele::detail
