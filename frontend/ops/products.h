#pragma once

#include "abele/ops/convolution.h"
#include "frontend/op_builder.h"

// The checks and the work of the sums of products, which their float8 forms share. They do not
// check dtypes: both operands are converted to `element`, and that is the result's too.
namespace abele::detail {

ir::Term matmul_in(OpBuilder& b, mlir::Type element, ir::Term lhs, ir::Term rhs);
ir::Term convolve_in(OpBuilder& b, mlir::Type element, ir::Term input, ir::Term weights,
                     const ops::ConvOptions& options);
ir::Term convolve_in(OpBuilder& b, mlir::Type element, ir::Term input, ir::Term weights,
                     const ops::ConvTransposeOptions& options);

}  // namespace abele::detail
