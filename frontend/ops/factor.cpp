#include "frontend/ops/factor.h"

#include <algorithm>
#include <cmath>
#include <variant>

#include "frontend/host_data.h"
#include "frontend/ops/widened.h"

namespace abele::detail {
namespace {

bool may_be_fractional(const Operand& factor) {
  if (const auto* tensor = std::get_if<Tensor>(&factor.value)) {
    return is_floating_point(tensor->dtype());
  }
  const HostArray numbers(array_of(factor), float64);
  return std::ranges::any_of(numbers.span<double>(), [](double x) { return std::trunc(x) != x; });
}

}  // namespace

ir::Term widened_for(ir::Term value, const Operand& factor) {
  return building_for_popxl() && may_be_fractional(factor) ? floating(value) : widened(value);
}

Factor::Factor(OpBuilder& b, std::string_view name, const Operand& operand) : b_(b), name_(name) {
  const auto require_one_element = [&](DType dtype, const Shape& shape) {
    if (element_count(shape) != 1) {
      b.fail<ValueError>("{0} must have one element, got {1}", name, to_string(dtype, shape));
    }
  };
  if (const auto* tensor = std::get_if<Tensor>(&operand.value)) {
    tensor_ = b.use(*tensor);
    require_one_element(tensor->dtype(), tensor->shape());
  } else {
    number_ = array_of(operand);
    require_one_element(number_->dtype(), number_->shape());
  }
}

std::optional<double> Factor::number() const {
  if (!number_) return std::nullopt;
  return HostArray(*number_, float64).item<double>();
}

ir::Term Factor::scalar_for(mlir::Value like) const {
  if (ir::is_float(ir::element_of(tensor_)) && !ir::is_float(ir::element_of(like))) {
    b_.fail<TypeError>("{0} is {1}, which cannot scale {2}; cast one of them", name_,
                       describe(tensor_), describe(like));
  }
  return b_.convert(b_.reshape(tensor_, {}), ir::element_of(like));
}

ir::Term Factor::filling(mlir::Value like) const {
  if (number_) return b_.filled(like, *number_);
  return b_.broadcast_to(scalar_for(like), ir::shape_of(like));
}

ir::Term Factor::times(ir::Term value) const {
  return number() == 1 ? value : value * filling(value);
}

ir::Term Factor::complement_times(ir::Term value) const {
  if (const std::optional<double> factor = number()) {
    return Factor(b_, name_, 1 - *factor).times(value);
  }
  return value * b_.broadcast_to(1.0 - scalar_for(value), ir::shape_of(value));
}

}  // namespace abele::detail
