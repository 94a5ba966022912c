#include "frontend/types.h"

#include <algorithm>
#include <array>
#include <charconv>

namespace abele::detail {
namespace {

/// Null if graphs lack `dtype`.
mlir::Type element_type(mlir::MLIRContext* context, DType dtype) {
  if (dtype == float32) return mlir::Float32Type::get(context);
  if (dtype == bool_) return mlir::IntegerType::get(context, 1);
  if (!is_int(dtype)) return {};
  const auto sign = is_signed(dtype) ? mlir::IntegerType::Signless : mlir::IntegerType::Unsigned;
  return mlir::IntegerType::get(context, 8 * size_of(dtype), sign);
}

}  // namespace

ir::TensorType checked_type(const Blame& blame, mlir::MLIRContext* context,
                            llvm::ArrayRef<std::int64_t> shape, DType dtype) {
  const mlir::Type element = element_type(context, dtype);
  if (!element) {
    blame.fail<TypeError>("a tensor cannot be {0}; use bool, an integer dtype or float32",
                          name_of(dtype));
  }
  if (shape.size() > kMaxRank) {
    blame.fail<ValueError>("rank {0} is above the limit of {1}", shape.size(), kMaxRank);
  }
  std::int64_t bytes = ir::bytes_of(element);
  for (const std::int64_t size : shape) {
    if (size < 0) blame.fail<ValueError>("shape {0} has a negative size", to_string(shape.vec()));
    if (size > kMaxTensorBytes / bytes) {
      blame.fail<ValueError>("{0} is too large: the limit is {1} bytes",
                             to_string(dtype, shape.vec()), kMaxTensorBytes);
    }
    // An empty tensor has strides too, which must not overflow.
    bytes *= std::max<std::int64_t>(size, 1);
  }
  return ir::TensorType::get(shape, element);
}

DType dtype_in(mlir::Type tensor) {
  const mlir::Type element = mlir::cast<ir::TensorType>(tensor).getElementType();
  if (ir::is_float(element)) return float32;
  const bool is_unsigned = ir::is_unsigned(element);
  switch (element.getIntOrFloatBitWidth()) {
    case 1: return bool_;
    case 8: return is_unsigned ? uint8 : int8;
    case 16: return is_unsigned ? uint16 : int16;
    case 32: return is_unsigned ? uint32 : int32;
    default: return is_unsigned ? uint64 : int64;
  }
}

TensorSpec spec_of(mlir::Type tensor) {
  return {mlir::cast<ir::TensorType>(tensor).getShape().vec(), dtype_in(tensor)};
}

std::string describe(mlir::Type tensor) {
  const TensorSpec spec = spec_of(tensor);
  return to_string(spec.dtype, spec.shape);
}

std::string describe(double number) {
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), number).ptr};
}

}  // namespace abele::detail
