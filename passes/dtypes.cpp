#include "passes/dtypes.h"

#include "ir/types.h"
#include "llvm/ADT/TypeSwitch.h"

namespace abele::passes {
namespace {

DType dtype_of_float(mlir::Type element) {
  return llvm::TypeSwitch<mlir::Type, DType>(element)
      .Case([](mlir::Float8E4M3FNUZType) { return float8_143; })
      .Case([](mlir::Float8E5M2FNUZType) { return float8_152; })
      .Case([](mlir::Float8E4M3FNType) { return float8_e4m3fn; })
      .Case([](mlir::Float8E5M2Type) { return float8_e5m2; })
      .Case([](mlir::Float16Type) { return float16; })
      .Case([](mlir::BFloat16Type) { return bfloat16; })
      .Case([](mlir::Float64Type) { return float64; })
      .Default(float32);
}

}  // namespace

DType dtype_of_element(mlir::Type element) {
  if (ir::is_bool(element)) return bool_;
  if (ir::is_float(element)) return dtype_of_float(element);
  const bool is_unsigned = ir::is_unsigned(element);
  switch (element.getIntOrFloatBitWidth()) {
    case 8: return is_unsigned ? uint8 : int8;
    case 16: return is_unsigned ? uint16 : int16;
    case 32: return is_unsigned ? uint32 : int32;
    default: return is_unsigned ? uint64 : int64;
  }
}

}  // namespace abele::passes
