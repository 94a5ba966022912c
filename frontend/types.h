#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "abele/tensor.h"
#include "frontend/errors.h"
#include "ir/types.h"
#include "llvm/ADT/APFloat.h"

// Between the public dtypes and shapes and the dialect's types.
namespace abele::detail {

inline constexpr std::size_t kMaxRank = 32;
/// Beyond any address space, yet so far below 2^63 that sums of sizes do not overflow.
inline constexpr std::int64_t kMaxTensorBytes = std::int64_t{1} << 48;

/// Throws TypeError for a complex dtype, and ValueError for a shape beyond the limits.
ir::TensorType checked_type(const Blame& blame, mlir::MLIRContext* context,
                            llvm::ArrayRef<std::int64_t> shape, DType dtype);

/// The format of a floating-point dtype, and its greatest finite value.
const llvm::fltSemantics& semantics_of(DType dtype);
double largest_of(DType dtype);
inline bool is_wider_than_float8(DType dtype) { return dtype >= float16 && dtype <= float64; }

DType dtype_in(mlir::Type tensor);
TensorSpec spec_of(mlir::Type tensor);

/// For messages: "float32[8,784]".
std::string describe(mlir::Type tensor);
inline std::string describe(mlir::Value value) { return describe(value.getType()); }
/// The shortest text that reads back as `number`.
std::string describe(double number);

}  // namespace abele::detail
