#include "frontend/types.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "passes/dtypes.h"

namespace abele::detail {
namespace {

mlir::Type element_type(mlir::MLIRContext* context, DType dtype) {
  switch (dtype) {
    case float8_143: return mlir::Float8E4M3FNUZType::get(context);
    case float8_152: return mlir::Float8E5M2FNUZType::get(context);
    case float8_e4m3fn: return mlir::Float8E4M3FNType::get(context);
    case float8_e5m2: return mlir::Float8E5M2Type::get(context);
    case float16: return mlir::Float16Type::get(context);
    case bfloat16: return mlir::BFloat16Type::get(context);
    case float32: return mlir::Float32Type::get(context);
    case float64: return mlir::Float64Type::get(context);
    case bool_: return mlir::IntegerType::get(context, 1);
    default: break;
  }
  const auto sign = is_signed(dtype) ? mlir::IntegerType::Signless : mlir::IntegerType::Unsigned;
  return mlir::IntegerType::get(context, 8 * size_of(dtype), sign);
}

}  // namespace

ir::TensorType checked_type(const Blame& blame, mlir::MLIRContext* context,
                            llvm::ArrayRef<std::int64_t> shape, DType dtype) {
  // Python has names for the complex dtypes, with numbers that mean nothing here.
  if (std::ranges::count(all_dtypes(), dtype) == 0) {
    blame.fail<TypeError>("a tensor can hold only bools, integers or real floats");
  }
  const mlir::Type element = element_type(context, dtype);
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

const llvm::fltSemantics& semantics_of(DType dtype) {
  switch (dtype) {
    case float8_143: return llvm::APFloat::Float8E4M3FNUZ();
    case float8_152: return llvm::APFloat::Float8E5M2FNUZ();
    case float8_e4m3fn: return llvm::APFloat::Float8E4M3FN();
    case float8_e5m2: return llvm::APFloat::Float8E5M2();
    case float16: return llvm::APFloat::IEEEhalf();
    case bfloat16: return llvm::APFloat::BFloat();
    case float32: return llvm::APFloat::IEEEsingle();
    default: return llvm::APFloat::IEEEdouble();
  }
}

double largest_of(DType dtype) {
  return llvm::APFloat::getLargest(semantics_of(dtype)).convertToDouble();
}

DType dtype_in(mlir::Type tensor) {
  return passes::dtype_of_element(mlir::cast<ir::TensorType>(tensor).getElementType());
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
