#include "abele/ops.h"

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "frontend/python/array_ops.h"
#include "frontend/python/binding.h"

namespace abele::python {
namespace {

using Unary = Tensor (*)(const Tensor&, Location);
using Binary = Tensor (*)(const Tensor&, const Tensor&, Location);
using Variadic = Tensor (*)(const std::vector<Tensor>&, Location);
using ScaledAdd = decltype(&ops::scaled_add);
using Reduction = decltype(&ops::sum);
using Accumulation = decltype(&ops::var_updates::accumulate_);
using IgnoreIndex = std::optional<std::int64_t>;

void def_unary(py::module_& module, const char* name, Unary op, const char* doc) {
  module.def(name, located(op), "t"_a, doc);
}

void def_binary(py::module_& module, const char* name, Binary op, const char* doc,
                const py::arg& first = "lhs"_a, const py::arg& second = "rhs"_a) {
  module.def(name, located(op), first, second, doc);
}

void def_variadic(py::module_& module, const char* name, Variadic op, const char* doc) {
  const auto apply = [name, op](const py::args& ts) {
    std::vector<Tensor> tensors;
    for (const py::handle t : ts) tensors.push_back(expect<Tensor>(name, "a Tensor", t));
    return op(tensors, caller());
  };
  module.def(name, apply, doc);
}

void def_scaled_add(py::module_& module, const char* name, ScaledAdd op, const char* doc) {
  const auto apply = [op](const Tensor& x, const Tensor& y, const Operand& a, const Operand& b) {
    return op(x, y, {.a = a, .b = b}, caller());
  };
  module.def(name, apply, "X"_a, "Y"_a, "a"_a = 1.0, "b"_a = 1.0, doc);
}

void def_reduction(py::module_& module, const char* name, Reduction op, const std::string& doc) {
  const auto apply = [op](const Tensor& t,
                          const std::optional<std::variant<std::int64_t, Axes>>& axis,
                          bool keepdims) {
    ops::ReduceOptions options{.keepdims = keepdims};
    if (axis) std::visit([&](const auto& axes) { options.axis = axes; }, *axis);
    return op(t, options, caller());
  };
  module.def(name, apply, "t"_a, "axis"_a = py::none(), "keepdims"_a = false,
             (doc + "\n\n`axis` is one axis, a list of them, or None for all.").c_str());
}

void bind_elementwise(py::module_& m) {
  def_unary(m, "negate", ops::negate, "-t.");
  def_unary(m, "abs", ops::abs, "|t|.");
  def_unary(m, "relu", ops::relu, "max(t, 0).");
  def_unary(m, "relu_", ops::relu_, "`relu`, overwriting `t`.");
  def_unary(m, "exp", ops::exp, "e to the power of t.");
  def_unary(m, "exp_", ops::exp_, "`exp`, overwriting `t`.");
  def_unary(m, "expm1", ops::expm1, "exp(t) - 1, accurate near 0.");
  def_unary(m, "log", ops::log, "The natural logarithm.");
  def_unary(m, "sqrt", ops::sqrt, "The square root.");
  def_unary(m, "tanh", ops::tanh, "The hyperbolic tangent.");
  def_unary(m, "sigmoid", ops::sigmoid, "1 / (1 + exp(-t)).");
  def_unary(m, "gelu", ops::gelu, "The Gaussian error linear unit, in its tanh form.");
  def_unary(m, "gelu_", ops::gelu_, "`gelu`, overwriting `t`.");
  def_unary(m, "sign", ops::sign, "-1, 0, 1 or NaN.");
  def_unary(m, "floor", ops::floor, "Rounds down.");
  def_unary(m, "ceil", ops::ceil, "Rounds up.");
  def_unary(m, "round", ops::round, "Rounds to the nearest integer, ties to even.");
  def_unary(m, "log1p", ops::log1p, "log(1 + t), accurate near 0.");
  def_unary(m, "log2", ops::log2, "The binary logarithm.");
  def_unary(m, "sin", ops::sin, "The sine.");
  def_unary(m, "cos", ops::cos, "The cosine.");
  def_unary(m, "erf", ops::erf, "The error function.");
  def_unary(m, "rsqrt", ops::rsqrt, "1 / sqrt(t).");
  def_unary(m, "geluerf", ops::geluerf, "The Gaussian error linear unit, in its exact form.");
  def_unary(m, "geluerf_", ops::geluerf_, "`geluerf`, overwriting `t`.");
  def_unary(m, "swish", ops::swish, "t * sigmoid(t).");
  def_unary(m, "swish_", ops::swish_, "`swish`, overwriting `t`.");
  def_unary(m, "isnan", ops::isnan, "True where `t` is NaN.");
  def_unary(m, "isinf", ops::isinf, "True where `t` is infinite.");
  def_unary(m, "isfinite", ops::isfinite, "True where `t` is neither infinite nor NaN.");
  def_unary(m, "detach_", ops::detach_, "`detach`, as a view of `t`.");
  def_unary(m, "logical_not", ops::logical_not, "True where `t` is zero.");
  def_unary(m, "detach", ops::detach, "The same value, with no gradient.");

  def_binary(m, "add", ops::add, "lhs + rhs. Operands broadcast, and must have one dtype.");
  def_binary(m, "add_", ops::add_, "`add`, overwriting `lhs`.");
  def_binary(m, "sub", ops::sub, "lhs - rhs.");
  def_binary(m, "mul", ops::mul, "lhs * rhs.");
  def_binary(m, "div", ops::div, "lhs / rhs. Integers truncate, and give 0 for a divisor of 0.");
  def_binary(m, "fmod", ops::fmod, "The remainder of a truncating division, signed as `lhs`.");
  def_binary(m, "floor_divide", ops::floor_divide, "lhs / rhs, rounded down.");
  def_binary(m, "remainder", ops::remainder, "The remainder of `floor_divide`, signed as `rhs`.");
  def_binary(m, "equal", ops::equal, "True where lhs equals rhs.");
  def_binary(m, "not_equal", ops::not_equal, "True where lhs differs from rhs.");
  def_binary(m, "less", ops::less, "True where lhs < rhs.");
  def_binary(m, "less_equal", ops::less_equal, "True where lhs <= rhs.");
  def_binary(m, "greater", ops::greater, "True where input > other.", "input"_a, "other"_a);
  def_binary(m, "greater_equal", ops::greater_equal, "True where lhs >= rhs.");
  def_binary(m, "logical_and", ops::logical_and, "True where neither operand is zero.");
  def_binary(m, "logical_or", ops::logical_or, "True where either operand is not zero.");

  def_variadic(m, "maximum", ops::maximum, "The largest operand at each position. NaN wins.");
  def_variadic(m, "minimum", ops::minimum, "The least operand at each position. NaN wins.");
  def_scaled_add(m, "scaled_add", ops::scaled_add, "aX + bY, in the dtype of X.");
  def_scaled_add(m, "scaled_add_", ops::scaled_add_, "`scaled_add`, overwriting `X`.");
  m.def("where", located(ops::where), "condition"_a, "lhs"_a, "rhs"_a,
        "`lhs` where `condition` is not zero, and `rhs` elsewhere.");
  m.def("cast", located(ops::cast), "t"_a, "data_type"_a,
        "Converts. A float truncates and saturates on its way to an integer, and NaN gives 0.");
}

void bind_shapes(py::module_& m) {
  m.def("reshape", located(ops::reshape), "t"_a, "shape"_a,
        "A copy with another shape. One size may be -1, and is then inferred.");
  m.def("reshape_", located(ops::reshape_), "t"_a, "shape"_a, "`reshape`, as a view of `t`.");
  def_unary(m, "flatten", ops::flatten, "A copy of rank 1.");
  def_unary(m, "flatten_", ops::flatten_, "`flatten`, as a view of `t`.");
  m.def("transpose", located(ops::transpose), "t"_a, "permutation"_a = py::none(),
        "A copy whose axis i is axis `permutation[i]` of `t`. By default the axes are reversed.");
  m.def("transpose_", located(ops::transpose_), "t"_a, "permutation"_a = py::none(),
        "`transpose`, as a view of `t`.");
  m.def("broadcast_to", located(ops::broadcast_to), "t"_a, "shape"_a,
        "Repeats `t` to fill `shape`, by NumPy's rules.");
}

void bind_reductions(py::module_& m) {
  def_reduction(m, "sum", ops::sum, "The sum.");
  def_reduction(m, "mean", ops::mean, "The arithmetic mean.");
  def_reduction(m, "prod", ops::prod, "The product.");
  def_reduction(m, "median", ops::median, "The lower middle element, or NaN if there is one.");
  def_reduction(m, "l1", ops::l1, "The sum of |t|.");
  def_reduction(m, "l2", ops::l2, "The square root of `sumsquare`. At 0 its gradient is 0.");
  def_reduction(m, "sumsquare", ops::sumsquare, "The sum of t * t.");
  def_reduction(m, "logsum", ops::logsum, "log(sum(t)).");
  def_reduction(m, "logsumexp", ops::logsumexp, "log(sum(exp(t))), without overflow.");
  def_unary(m, "lamb_square", ops::lamb_square, "The sum of all squares, as a float32 scalar.");
  def_reduction(m, "max", ops::max, "The largest element, or NaN if there is one.");
  def_reduction(m, "min", ops::min, "The least element, or NaN if there is one.");
}

void bind_losses(py::module_& m) {
  m.def("softmax", located(ops::softmax), "t"_a, "axis"_a = -1,
        "exp(t), scaled to sum to 1 along `axis`.");
  m.def("log_softmax", located(ops::log_softmax), "t"_a, "axis"_a = -1,
        "The logarithm of `softmax`, without its underflow.");
  m.def(
      "cross_entropy",
      [](const Tensor& logits, const Tensor& labels, IgnoreIndex ignore_index,
         const std::string& reduction, double label_smoothing) {
        return ops::cross_entropy(logits, labels, {ignore_index, reduction, label_smoothing},
                                  caller());
      },
      "logits"_a, "labels"_a, "ignore_index"_a = py::none(), "reduction"_a = "mean",
      "label_smoothing"_a = 0.0,
      "The loss of integer `labels` under softmax(logits). Classes lie along the last axis.\n\n"
      "`reduction` is 'mean' (over the labels that are not ignored), 'sum' or 'none'. A label "
      "that\n"
      "is neither a class nor `ignore_index` makes the run raise IndexError.");
  m.def(
      "nll_loss",
      [](const Tensor& probs, const Tensor& labels, IgnoreIndex ignore_index,
         const std::string& reduction, bool log_prob) {
        return ops::nll_loss(probs, labels, {ignore_index, reduction, log_prob}, caller());
      },
      "probs"_a, "labels"_a, "ignore_index"_a = py::none(), "reduction"_a = "mean",
      "log_prob"_a = false,
      "As `cross_entropy`, from probabilities floored at 1e-7, or from their logarithms.");
  m.def(
      "nll_loss_with_softmax_grad",
      [](const Tensor& probs, const Tensor& labels, const Operand& loss_grad,
         IgnoreIndex ignore_index, const std::string& reduction) {
        return ops::nll_loss_with_softmax_grad(probs, labels, {loss_grad, ignore_index, reduction},
                                               caller());
      },
      "probs"_a, "labels"_a, "loss_grad"_a = 1, "ignore_index"_a = py::none(),
      "reduction"_a = "mean",
      "`nll_loss`, and its gradient for the input of the softmax that gave `probs`.");
}

void bind_io(py::module_& m) {
  m.def("host_load", located(ops::host_load), "h2d_stream"_a, "name"_a = py::none(),
        "The stream's next element.");
  m.def("host_store", located(ops::host_store), "d2h_stream"_a, "t"_a,
        "Sends `t` as the stream's next element.");
  m.def(
      "init",
      [](const Shape& shape, DType dtype, const std::optional<std::string>& name,
         const std::string& init_type, const std::optional<Shape>& meta_shape) {
        return ops::init(shape, dtype, {name, init_type, meta_shape.value_or(Shape())}, caller());
      },
      "shape"_a, "dtype"_a, "name"_a = py::none(), "init_type"_a = "zero",
      "meta_shape"_a = py::none(),
      "A writable tensor, made anew each time the graph runs. `init_type` is 'zero' or 'undef'.");
  m.def("identity", located(ops::identity), "t"_a, "output_name"_a = py::none(), "A copy of `t`.");
  m.def("ipu_copy", located(ops::ipu_copy), "t"_a, "destination"_a, "source"_a = py::none(),
        "A copy of `t`. On an IPU it would move to another chip.");
  def_unary(m, "io_tile_copy", ops::io_tile_copy,
            "A copy of `t`. On an IPU it would change tiles.");
  m.attr("rename") = m.attr("identity");
}

void def_accumulation(py::module_& module, const char* name, Accumulation op, const char* doc) {
  module.def(name, located(op), "t"_a, "X"_a, "f"_a, doc);
}

}  // namespace

void bind_ops(py::module_& ops) {
  bind_elementwise(ops);
  bind_shapes(ops);
  bind_reductions(ops);
  bind_losses(ops);
  bind_io(ops);
  bind_array_ops(ops);
}

void bind_var_updates(py::module_& var_updates) {
  namespace updates = ops::var_updates;
  using Factor = std::optional<Operand>;
  py::module_& m = var_updates;

  def_binary(m, "copy_var_update_", updates::copy_var_update_, "t = X.", "t"_a, "X"_a);
  m.def(
      "accumulate_",
      [](const Tensor& t, const Tensor& x, const Factor& f) {
        return updates::accumulate_(t, x, f.value_or(Operand(1.0, caller())), caller());
      },
      "t"_a, "X"_a, "f"_a = py::none(), "t = t + fX. By default f is 1.");
  m.def("accumulate_square_", located(updates::accumulate_square_), "t"_a, "X"_a, "f"_a = 1.0,
        "t = t + fX².");
  def_accumulation(m, "accumulate_moving_average_", updates::accumulate_moving_average_,
                   "t = ft + (1 - f)X.");
  def_accumulation(m, "accumulate_moving_average_square_",
                   updates::accumulate_moving_average_square_, "t = ft + (1 - f)X².");
  m.def("accumulator_scale_", located(updates::accumulator_scale_), "t"_a, "f"_a,
        "t = ft. The number 0 clears NaNs too.");
  def_unary(m, "accumulator_zero_", updates::accumulator_zero_, "t = 0.");
  m.def(
      "adam_updater",
      [](const Tensor& first, const Tensor& second, const std::optional<Tensor>& weight,
         const std::optional<Tensor>& time_step, const Factor& weight_decay, const Factor& beta1,
         const Factor& beta2, const Operand& epsilon) {
        return updates::adam_updater(
            first, second, {weight, time_step, weight_decay, beta1, beta2, epsilon}, caller());
      },
      "acc_first_order"_a, "acc_second_order"_a, "weight"_a = py::none(),
      "time_step"_a = py::none(), "weight_decay"_a = py::none(), "beta1"_a = py::none(),
      "beta2"_a = py::none(), "epsilon"_a = 1e-7,
      "A new tensor, m / (sqrt(v) + epsilon) + weight_decay * weight.\n\n"
      "A `time_step` is first increased by 1 in place, and each moment is divided by\n"
      "1 - beta ** time_step.");
}

}  // namespace abele::python
