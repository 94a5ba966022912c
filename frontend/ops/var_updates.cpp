#include "abele/ops/var_updates.h"

#include <cmath>

#include "frontend/ops/arrays.h"
#include "frontend/ops/factor.h"
#include "frontend/ops/widened.h"

namespace abele::ops::var_updates {
namespace {

using detail::Accepts;
using detail::describe;
using detail::Factor;
using detail::floating;
using detail::OpBuilder;
using detail::typed_as;
using detail::use_real;
using detail::widened_for;
using ir::Term;

/// `tensor`, which must have the shape of `type`, in the dtype of `type`.
Term use_as(OpBuilder& b, std::string_view name, const Tensor& tensor, ir::TensorType type) {
  const Term value = b.use(tensor);
  if (ir::shape_of(value) != type.getShape()) {
    b.fail<ValueError>("{0} is {1}, but must have the shape of {2}", name, describe(value),
                       describe(type));
  }
  return b.convert(value, type.getElementType());
}

Term use_like(OpBuilder& b, std::string_view name, const Tensor& tensor, mlir::Value like) {
  return use_as(b, name, tensor, ir::type_of(like));
}

Tensor overwrite(OpBuilder& b, Term target, Term wide) {
  return b.finish_in_place(target, typed_as(wide, target));
}

enum class Power : std::uint8_t { first, second };

Term raised(Term x, Power power) { return power == Power::second ? x * x : x; }

Tensor accumulate(OpBuilder b, const Tensor& t, const Tensor& X, Power power, const Operand& f) {
  const Term target = b.use(t, Accepts::numbers);
  const Term total = widened_for(target, f);
  const Term term = raised(use_like(b, "X", X, total), power);
  return overwrite(b, target, total + Factor(b, "f", f).times(term));
}

Tensor average(OpBuilder b, const Tensor& t, const Tensor& X, Power power, const Operand& f) {
  const Term target = b.use(t, Accepts::numbers);
  const Term mean = widened_for(target, f);
  const Term term = raised(use_like(b, "X", X, mean), power);
  const Factor decay(b, "f", f);
  const Term kept = decay.times(mean);
  return overwrite(b, target, kept + decay.complement_times(term));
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
  if (number == 0) return moment;
  const Term log_beta =
      number ? b.constant_like(step, std::log(*number)) : b.make<ir::LogOp>(factor.filling(step));
  const Term correction = -b.make<ir::Expm1Op>(step * log_beta);
  // One division, and not one for each weight.
  return moment * b.broadcast_to(1 / correction, ir::shape_of(moment));
}

/// numerator / (denominator + epsilon) + weight_decay * weight
template <typename Options>
Term decayed_quotient(OpBuilder& b, Term numerator, Term denominator, const Options& options) {
  const Term epsilon = Factor(b, "epsilon", options.epsilon).filling(denominator);
  const Term update = numerator / (denominator + epsilon);
  if (!options.weight_decay) return update;
  if (!options.weight) b.fail<ValueError>("weight_decay needs weight");
  const Term weight = use_like(b, "weight", *options.weight, update);
  return update + Factor(b, "weight_decay", *options.weight_decay).times(weight);
}

Tensor adam(OpBuilder b, const Tensor& acc_first_order, const Tensor& acc_second_order,
            const AdamOptions& options) {
  const Term given = use_real(b, acc_first_order);
  Term first = floating(given);
  Term second = use_like(b, "acc_second_order", acc_second_order, first);
  if (options.time_step) {
    if (!options.beta1 || !options.beta2) b.fail<ValueError>("time_step needs beta1 and beta2");
    const Term step = advance(b, *options.time_step, first);
    first = unbiased(b, first, step, "beta1", *options.beta1);
    second = unbiased(b, second, step, "beta2", *options.beta2);
  }
  return b.finish(typed_as(decayed_quotient(b, first, b.make<ir::SqrtOp>(second), options), given));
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

Tensor accumulate_mean_(const Tensor& t, const Tensor& X, const Operand& step, Location where) {
  OpBuilder b("accumulate_mean_", where);
  const Term target = b.use(t, Accepts::numbers);
  const Term mean = widened_for(target, step);
  const Term count = Factor(b, "step", step).filling(mean);
  const Term earlier = count * mean;
  const Term total = earlier + use_like(b, "X", X, mean);
  return overwrite(b, target, total / (count + 1.0));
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
  if (factor.number() == 0) return b.finish_in_place(target, b.constant_like(target, 0));
  return overwrite(b, target, factor.times(widened_for(target, f)));
}

Tensor accumulator_zero_(const Tensor& t, Location where) {
  OpBuilder b("accumulator_zero_", where);
  const Term target = b.use(t);
  return b.finish_in_place(target, b.constant_like(target, 0));
}

Tensor sparse_accumulate_(const Tensor& t, const Tensor& X, const Tensor& indices,
                          const SparseOptions& options, Location where) {
  OpBuilder b("sparse_accumulate_", where);
  const Term target = b.use(t, Accepts::numbers);
  const std::int64_t axis = b.resolve_axis(target, options.axis);
  const Term given = b.use(indices, Accepts::integers);
  const Term total = widened_for(target, options.f);
  const Term terms =
      use_as(b, "X", X, detail::arrays::with_axis_replaced(b, total, axis, ir::shape_of(given)));
  const Term scaled = Factor(b, "f", options.f).times(terms);
  const Term checked = detail::arrays::positions(b, given, t.shape()[axis]);
  return overwrite(b, target, b.put(total, checked, scaled, axis, ir::Reduction::sum));
}

Tensor adam_updater(const Tensor& acc_first_order, const Tensor& acc_second_order,
                    const AdamOptions& options, Location where) {
  return adam({"adam_updater", where}, acc_first_order, acc_second_order, options);
}

Tensor lamb_updater(const Tensor& acc_first_order, const Tensor& acc_second_order,
                    const AdamOptions& options, Location where) {
  return adam({"lamb_updater", where}, acc_first_order, acc_second_order, options);
}

Tensor adamax_updater(const Tensor& acc_first_order, const Tensor& acc_second_order,
                      const AdamaxOptions& options, Location where) {
  OpBuilder b("adamax_updater", where);
  const Term given = use_real(b, acc_first_order);
  const Term first = floating(given);
  const Term peak = use_like(b, "acc_second_order", acc_second_order, first);
  if (!options.time_step) b.fail<ValueError>("time_step is required");
  const Term step = advance(b, *options.time_step, first);
  const Term mean = unbiased(b, first, step, "beta1", options.beta1);
  return b.finish(typed_as(decayed_quotient(b, mean, peak, options), given));
}

Tensor adam_var_update(const Tensor& t, const Tensor& x, const Operand& r1, const Operand& r2,
                       const TrustOptions& options, Location where) {
  OpBuilder b("adam_var_update", where);
  const Term target = use_real(b, t);
  const Term weight = floating(target);
  const Term one = b.constant(ir::TensorType::get({}, ir::element_of(weight)), 1);
  Term weight_norm = b.make<ir::SqrtOp>(Factor(b, "r1", r1).filling(one));
  if (options.max_weight_norm) {
    const Term limit = Factor(b, "max_weight_norm", *options.max_weight_norm).filling(one);
    weight_norm = b.make<ir::MinOp>(weight_norm, limit);
  }
  const Term update_norm = b.make<ir::SqrtOp>(Factor(b, "r2", r2).filling(one));
  const Term no_weight = b.compare(ir::Comparison::eq, weight_norm, 0);
  const Term is_zero = b.make<ir::OrOp>(no_weight, b.compare(ir::Comparison::eq, update_norm, 0));
  const Term ratio = b.select(is_zero, one, weight_norm / update_norm);
  const Term rate = Factor(b, "learning_rate", options.learning_rate).times(ratio);
  const Term update = use_like(b, "x", x, weight);
  return overwrite(b, target, weight - update * b.broadcast_to(rate, t.shape()));
}

}  // namespace abele::ops::var_updates
