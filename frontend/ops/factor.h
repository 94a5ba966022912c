#pragma once

#include <optional>
#include <string_view>

#include "abele/host_array.h"
#include "frontend/op_builder.h"

namespace abele::detail {

/// A hyperparameter: a number, or a tensor of one element. Arithmetic on a number is done on the
/// host in double, so that it is rounded once.
class Factor {
 public:
  /// `name` is the parameter's, for messages.
  Factor(OpBuilder& b, std::string_view name, const Operand& operand);

  /// Its value, unless it is a tensor.
  std::optional<double> number() const;
  /// It, in every element of a tensor of the type of `like`.
  ir::Term filling(mlir::Value like) const;
  ir::Term times(ir::Term value) const;
  /// 1 minus it, times `value`.
  ir::Term complement_times(ir::Term value) const;

 private:
  /// The tensor, at rank 0 and in the dtype of `like`.
  ir::Term scalar_for(mlir::Value like) const;

  OpBuilder& b_;
  std::string_view name_;
  std::optional<HostArray> number_;
  mlir::Value tensor_;
};

/// `value` in the dtype in which to multiply it by `factor`. Under popxl a fraction may scale
/// integers, and it is the result that is truncated.
ir::Term widened_for(ir::Term value, const Operand& factor);

}  // namespace abele::detail
