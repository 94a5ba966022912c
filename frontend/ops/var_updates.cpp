#include "abele/ops/var_updates.h"

#include <cmath>

#include "frontend/op_builder.h"
#include "frontend/ops/factor.h"

namespace abele::ops::var_updates {
namespace {

using detail::Accepts;
using detail::describe;
using detail::Factor;
using detail::OpBuilder;
using ir::Term;

/// `tensor`, which must have the shape of `like`, in the dtype of `like`.
Term use_like(OpBuilder& b, std::string_view name, const Tensor& tensor, mlir::Value like) {
  const Term value = b.use(tensor);
  if (ir::shape_of(value) != ir::shape_of(like)) {
    b.fail<ValueError>("{0} is {1}, but must have the shape of {2}", name, describe(value),
                       describe(like));
  }
  return b.convert(value, ir::element_of(like));
}

enum class Power : std::uint8_t { first, second };

Term raised(Term x, Power power) { return power == Power::second ? x * x : x; }

Tensor accumulate(OpBuilder b, const Tensor& t, const Tensor& X, Power power, const Operand& f) {
  const Term total = b.use(t, Accepts::numbers);
  const Term term = raised(use_like(b, "X", X, total), power);
  return b.finish_in_place(total, total + Factor(b, "f", f).times(term));
}

Tensor average(OpBuilder b, const Tensor& t, const Tensor& X, Power power, const Operand& f) {
  const Term mean = b.use(t, Accepts::numbers);
  const Term term = raised(use_like(b, "X", X, mean), power);
  const Factor decay(b, "f", f);
  const Term kept = decay.times(mean);
  return b.finish_in_place(mean, kept + decay.complement_times(term));
}

/// Adds 1 to the step in place, and returns it at rank 0 in the dtype of `like`.
Term advance(OpBuilder& b, const Tensor& time_step, mlir::Value like) {
  const Term step = b.use(time_step, Accepts::numbers);
  if (time_step.nelms() != 1) {
    b.fail<ValueError>("time_step must have one element, got {0}", describe(step));
  }
  const Term next = step + 1.0;
  b.assign(step, next);
  return b.convert(b.reshape(next, {}), ir::element_of(like));
}

/// `moment / (1 - beta^step)`. A plain subtraction would cancel, since beta is close to 1.
Term unbiased(OpBuilder& b, Term moment, Term step, std::string_view name, const Operand& beta) {
  const Factor factor(b, name, beta);
  const std::optional<double> number = factor.number();
  if (number && !(*number >= 0 && *number < 1)) {
    b.fail<ValueError>("{0} must lie in [0, 1), got {1}", name, describe(*number));
  }
  const Term log_beta =
      number ? b.constant_like(step, std::log(*number)) : b.make<ir::LogOp>(factor.filling(step));
  const Term correction = -b.make<ir::Expm1Op>(step * log_beta);
  return moment / b.broadcast_to(correction, ir::shape_of(moment));
}

}  // namespace

Tensor copy_var_update_(const Tensor& t, const Tensor& X, Location where) {
  OpBuilder b("copy_var_update_", where);
  const Term target = b.use(t);
  return b.finish_in_place(target, use_like(b, "X", X, target));
}

Tensor accumulate_(const Tensor& t, const Tensor& X, const Operand& f, Location where) {
  return accumulate({"accumulate_", where}, t, X, Power::first, f);
}

Tensor accumulate_square_(const Tensor& t, const Tensor& X, const Operand& f, Location where) {
  return accumulate({"accumulate_square_", where}, t, X, Power::second, f);
}

Tensor accumulate_moving_average_(const Tensor& t, const Tensor& X, const Operand& f,
                                  Location where) {
  return average({"accumulate_moving_average_", where}, t, X, Power::first, f);
}

Tensor accumulate_moving_average_square_(const Tensor& t, const Tensor& X, const Operand& f,
                                         Location where) {
  return average({"accumulate_moving_average_square_", where}, t, X, Power::second, f);
}

Tensor accumulator_scale_(const Tensor& t, const Operand& f, Location where) {
  OpBuilder b("accumulator_scale_", where);
  const Term target = b.use(t, Accepts::numbers);
  const Factor factor(b, "f", f);
  return b.finish_in_place(
      target, factor.number() == 0 ? b.constant_like(target, 0) : factor.times(target));
}

Tensor accumulator_zero_(const Tensor& t, Location where) {
  OpBuilder b("accumulator_zero_", where);
  const Term target = b.use(t);
  return b.finish_in_place(target, b.constant_like(target, 0));
}

Tensor adam_updater(const Tensor& acc_first_order, const Tensor& acc_second_order,
                    const AdamOptions& options, Location where) {
  OpBuilder b("adam_updater", where);
  Term first = b.use(acc_first_order, Accepts::floats);
  Term second = use_like(b, "acc_second_order", acc_second_order, first);
  if (options.time_step) {
    if (!options.beta1 || !options.beta2) b.fail<ValueError>("time_step needs beta1 and beta2");
    const Term step = advance(b, *options.time_step, first);
    first = unbiased(b, first, step, "beta1", *options.beta1);
    second = unbiased(b, second, step, "beta2", *options.beta2);
  }
  const Term epsilon = Factor(b, "epsilon", options.epsilon).filling(second);
  const Term update = first / (b.make<ir::SqrtOp>(second) + epsilon);
  if (!options.weight_decay) return b.finish(update);
  if (!options.weight) b.fail<ValueError>("weight_decay needs weight");
  const Term weight = use_like(b, "weight", *options.weight, update);
  return b.finish(update + Factor(b, "weight_decay", *options.weight_decay).times(weight));
}

}  // namespace abele::ops::var_updates
