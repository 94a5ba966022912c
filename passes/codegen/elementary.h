#pragma once

#include "passes/codegen/elementwise.h"

// Elementary functions of float32 vectors, as branch-free arithmetic that calls no library. Each is
// within 4 ulp over the whole range, with or without FMA, has C's special values, and keeps
// subnormal arguments and results.
namespace abele::passes::codegen {

mlir::Value emit_exp(ArithBuilder& b, mlir::Value input);
mlir::Value emit_expm1(ArithBuilder& b, mlir::Value input);
mlir::Value emit_log(ArithBuilder& b, mlir::Value input);
mlir::Value emit_tanh(ArithBuilder& b, mlir::Value input);
mlir::Value emit_sigmoid(ArithBuilder& b, mlir::Value input);

}  // namespace abele::passes::codegen
