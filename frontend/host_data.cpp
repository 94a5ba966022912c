#include "frontend/host_data.h"

#include <cmath>
#include <cstring>
#include <variant>

#include "abele/fp8_utils.h"
#include "frontend/types.h"
#include "llvm/ADT/APFloat.h"
#include "llvm/ADT/APSInt.h"

namespace abele::detail {
namespace {

bool in_range(double number, DType dtype) {
  if (dtype == bool_) return number == 0 || number == 1;
  if (is_floating_point(dtype)) {
    llvm::APFloat rounded(number);
    bool loses_digits = false;
    rounded.convert(semantics_of(dtype), llvm::APFloat::rmNearestTiesToEven, &loses_digits);
    return !std::isfinite(number) || rounded.isFinite();
  }
  llvm::APSInt integer(8 * size_of(dtype), !is_signed(dtype));
  bool is_exact = false;
  return llvm::APFloat(number).convertToInteger(integer, llvm::APFloat::rmTowardZero, &is_exact) !=
         llvm::APFloat::opInvalidOp;
}

HostArray copy_in_file(const Blame& blame, const HostView& data, DType dtype,
                       const std::string& folder) {
  try {
    HostArray array = HostArray::in_file(dtype, data.shape(), folder);
    copy(data, array);
    return array;
  } catch (const ValueError& error) {
    blame.fail<ValueError>("{0}", error.what());
  } catch (const RuntimeError& error) {
    blame.fail<RuntimeError>("{0}", error.what());
  }
}

}  // namespace

HostArray array_of(Number number) {
  return std::visit([](auto value) { return HostArray::scalar(value); }, number.value());
}

HostArray array_of(const Operand& operand) {
  const auto* number = std::get_if<Number>(&operand.value);
  return number != nullptr ? array_of(*number) : HostArray(std::get<HostView>(operand.value));
}

HostArray converted(const Blame& blame, const HostView& data, DType dtype) {
  try {
    return {data, dtype};
  } catch (const ValueError& error) {
    blame.fail<ValueError>("{0}", error.what());
  }
}

HostArray fitted(const Blame& blame, const HostView& data, DType dtype) {
  if (building_for_popxl()) return converted(blame, data, dtype);
  // Integers are left to `converted`, since doubles cannot tell the largest ones apart.
  if (data.dtype() != dtype && (is_floating_point(data.dtype()) || !is_int(dtype))) {
    const HostArray numbers(data, float64);
    for (const double number : numbers.span<double>()) {
      if (!is_floating_point(dtype) && std::isfinite(number) && std::trunc(number) != number) {
        blame.fail<TypeError>("{0} is fractional, but the tensor is {1}; cast the tensor first",
                              describe(number), name_of(dtype));
      }
      if (!in_range(number, dtype)) {
        blame.fail<ValueError>("{0} does not fit in {1}", describe(number), name_of(dtype));
      }
    }
  }
  return converted(blame, data, dtype);
}

DType stored_dtype(const Blame& blame, DType given, const DataOptions& options) {
  const DType dtype = options.dtype.value_or(options.downcast ? downcast(given) : given);
  if (!is_float8(dtype) && (options.log2_scale || options.nan_on_overflow)) {
    blame.fail<RuntimeError>("log2_scale and nan_on_overflow are for float8, not {0}",
                             name_of(dtype));
  }
  return dtype;
}

HostArray stored_copy(const Blame& blame, const HostView& data, const DataOptions& options,
                      const std::optional<std::string>& folder) {
  const DType dtype = stored_dtype(blame, data.dtype(), options);
  if (!is_float8(dtype) || data.dtype() == dtype) {
    return folder ? copy_in_file(blame, data, dtype, *folder) : converted(blame, data, dtype);
  }
  if (!is_wider_than_float8(data.dtype())) {
    blame.fail<TypeError>("cannot make {0} of {1} data", name_of(dtype), name_of(data.dtype()));
  }
  HostArray narrowed = fp8_utils::host_pow2scale_cast_to_fp8(
      data, dtype, options.log2_scale.value_or(0), options.nan_on_overflow.value_or(true));
  if (folder) return copy_in_file(blame, narrowed, dtype, *folder);
  return narrowed;
}

mlir::TypedAttr sole_value(const HostArray& data, mlir::Type element) {
  const std::size_t width = size_of(data.dtype());
  llvm::APInt bits(8 * width, 0);
  if (data.size() != 0) {
    // The elements are all alike just if the array equals itself shifted by one.
    const auto* bytes = static_cast<const std::uint8_t*>(data.data());
    if (std::memcmp(bytes, bytes + width, data.byte_size() - width) != 0) return {};
    llvm::LoadIntFromMemory(bits, bytes, width);
  }
  if (auto real = mlir::dyn_cast<mlir::FloatType>(element)) {
    return mlir::FloatAttr::get(real, llvm::APFloat(real.getFloatSemantics(), bits));
  }
  if (ir::is_bool(element)) return mlir::BoolAttr::get(element.getContext(), !bits.isZero());
  return mlir::IntegerAttr::get(element, bits);
}

}  // namespace abele::detail
