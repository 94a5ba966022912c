#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "abele/export.h"
#include "abele/location.h"
#include "abele/tensor.h"
#include "abele/tensor_tree.h"

namespace abele {

// The transforms on flat lists, which the templates below and the Python package give their forms.
namespace detail {

/// One call of a transformed function.
struct TransformedCall {
  /// For messages.
  std::string_view transform;
  /// For the graph that is traced.
  std::string_view name;
  Location where;
  std::vector<Tensor> arguments;
  /// Gets the tensors that stand for `arguments`, and returns the results. It may use others.
  std::function<std::vector<Tensor>(const std::vector<Tensor>&)> fn;
};

struct ResultsAndGradients {
  std::vector<Tensor> results;
  /// Of the first result, for each argument.
  std::vector<Tensor> gradients;
};

/// Gives a gradient for each argument, or none for zero.
using FlatBackward = std::function<std::vector<std::optional<Tensor>>(
    const std::vector<Tensor>& gradients, const std::vector<Tensor>& results,
    const std::vector<Tensor>& arguments)>;

ABELE_API ResultsAndGradients call_with_gradients(const TransformedCall& call);
ABELE_API std::vector<Tensor> call_outlined(const TransformedCall& call);
ABELE_API std::vector<Tensor> call_recomputed(const TransformedCall& call);
ABELE_API std::vector<Tensor> call_with_custom_gradient(const TransformedCall& call,
                                                        const FlatBackward& backward);

/// Throws ValueError unless the keys in what a `backward` returned are those in its arguments.
ABELE_API void expect_names(const TransformedCall& call, const std::vector<std::string>& expected,
                            const std::vector<std::string>& actual);

/// A transform, and the line that applied it, which it may outlive.
class Transform {
 public:
  Transform(std::string_view name, Location where)
      : name_(name), file_(where.file), line_(where.line) {}

  /// A call of `fn` on the tree `arguments`. Tracing it leaves the tree of its results in `traced`.
  template <typename Fn, typename Arguments, typename Result>
  TransformedCall call(const Fn& fn, const Arguments& arguments,
                       std::optional<Result>& traced) const {
    return {name_, name_, Location(file_, line_), tensors_in(arguments),
            [&](const std::vector<Tensor>& inputs) {
              return tensors_in(traced.emplace(fn(with_tensors(arguments, inputs))));
            }};
  }

 private:
  std::string_view name_;
  std::string file_;
  std::uint32_t line_;
};

template <typename Fn, typename... Args>
using ResultOf = std::decay_t<std::invoke_result_t<const Fn&, const Args&...>>;

/// One tree as it is, and several as a tuple.
template <typename... Trees>
auto one_or_tuple(const std::tuple<Trees...>& trees) {
  if constexpr (sizeof...(Trees) == 1) {
    return std::get<0>(trees);
  } else {
    return trees;
  }
}

/// Argument `kPosition`: from `chosen` if it is among `kChosen`, and otherwise from `all`.
template <std::size_t kPosition, std::size_t... kChosen>
const auto& argument_at(const auto& all, const auto& chosen) {
  constexpr std::array kAll{kChosen...};
  static_assert(std::ranges::count(kAll, kPosition) <= 1, "kArgnums must differ");
  constexpr std::size_t kRank = std::ranges::find(kAll, kPosition) - kAll.begin();
  if constexpr (kRank < sizeof...(kChosen)) {
    return std::get<kRank>(chosen);
  } else {
    return std::get<kPosition>(all);
  }
}

template <std::size_t... kChosen, typename Fn, typename... Args>
auto differentiate(const Transform& transform, const Fn& fn, const Args&... args) {
  if constexpr (sizeof...(kChosen) == 0) {
    return differentiate<0>(transform, fn, args...);
  } else {
    const auto all = std::tie(args...);
    const auto chosen = std::make_tuple(std::get<kChosen>(all)...);
    const auto of_chosen = [&](const auto& inputs) {
      return [&]<std::size_t... I>(std::index_sequence<I...>) {
        return std::invoke(fn, argument_at<I, kChosen...>(all, inputs)...);
      }(std::index_sequence_for<Args...>());
    };
    std::optional<ResultOf<Fn, Args...>> traced;
    const auto [results, gradients] =
        call_with_gradients(transform.call(of_chosen, chosen, traced));
    return std::pair(with_tensors(*traced, results), one_or_tuple(with_tensors(chosen, gradients)));
  }
}

/// `fn`, traced whole with its arguments and given to `call`.
template <typename Fn>
auto through(std::vector<Tensor> (*call)(const TransformedCall&), Transform transform, Fn fn) {
  return [call, transform = std::move(transform),
          fn = std::move(fn)]<typename... Args>(const Args&... args) {
    const auto bound = [&](std::tuple<> /*none*/) { return std::invoke(fn, args...); };
    std::optional<ResultOf<Fn, Args...>> traced;
    const std::vector<Tensor> results = call(transform.call(bound, std::tuple(), traced));
    return with_tensors(*traced, results);
  };
}

}  // namespace detail

// Each of these makes a function of a function, to be called while a graph is being built. Their
// arguments and results are tensors, or vectors, maps by name, pairs and tuples of them. Each call
// traces `fn` once. It may use tensors of the enclosing graph, and what it writes is written.
namespace transforms {

/// The new function returns the result of `fn`, a float tensor of one element, and its gradient in
/// the form of the first argument: `auto [loss, grads] = value_and_grad(fn)(params, x)`.
///
/// `kArgnums` choose other arguments, and several give a tuple. `fn` may return a pair of the loss
/// and anything else, which is passed on.
template <std::size_t... kArgnums, typename Fn>
auto value_and_grad(Fn fn, Location where = {}) {
  return [fn = std::move(fn),
          transform = detail::Transform("value_and_grad", where)](const auto&... args) {
    return detail::differentiate<kArgnums...>(transform, fn, args...);
  };
}

/// As `value_and_grad`, without the loss: the gradient, or a pair of it and what else `fn` returns.
template <std::size_t... kArgnums, typename Fn>
auto grad(Fn fn, Location where = {}) {
  return [fn = std::move(fn), transform = detail::Transform("grad", where)](const auto&... args) {
    auto [value, gradient] = detail::differentiate<kArgnums...>(transform, fn, args...);
    if constexpr (std::derived_from<decltype(value), Tensor>) {
      return gradient;
    } else {
      const auto& [loss, aux] = value;
      return std::pair(gradient, aux);
    }
  };
}

/// The same function, but its gradient keeps only its inputs, and runs it again.
template <typename Fn>
auto recompute(Fn fn, Location where = {}) {
  return detail::through(&detail::call_recomputed, {"recompute", where}, std::move(fn));
}

/// The same function, in a graph of its own. Calls that make the same ops on the same lines are
/// compiled once, whichever tensors they use.
template <typename Fn>
auto outline(Fn fn, Location where = {}) {
  return detail::through(&detail::call_outlined, {"outline", where}, std::move(fn));
}

/// The same function, with `backward(gradient, result, args...)` as its gradient. That gets the
/// gradient in the form of the result, and returns one in the form of the argument, or a tuple of
/// them for several. No gradient may flow to a tensor that `fn` captures.
template <typename Fn, typename Backward>
auto custom_gradient(Fn fn, Backward backward, Location where = {}) {
  return [fn = std::move(fn), backward = std::move(backward),
          transform =
              detail::Transform("custom_gradient", where)]<typename... Args>(const Args&... args) {
    using Tensors = std::vector<Tensor>;
    const auto arguments = std::make_tuple(args...);
    const auto spread = [&](const auto& inputs) { return std::apply(fn, inputs); };
    std::optional<detail::ResultOf<Fn, Args...>> traced;
    const detail::TransformedCall call = transform.call(spread, arguments, traced);
    const auto flat = [&](const Tensors& gradients, const Tensors& results, const Tensors& inputs) {
      const auto returned = std::apply(
          backward, std::tuple_cat(std::make_tuple(detail::with_tensors(*traced, gradients),
                                                   detail::with_tensors(*traced, results)),
                                   detail::with_tensors(arguments, inputs)));
      detail::expect_names(call, detail::names_in(arguments), detail::names_in(returned));
      const Tensors tensors = detail::tensors_in(returned);
      return std::vector<std::optional<Tensor>>(tensors.begin(), tensors.end());
    };
    const Tensors results = detail::call_with_custom_gradient(call, flat);
    return detail::with_tensors(*traced, results);
  };
}

}  // namespace transforms

using transforms::custom_gradient;
using transforms::grad;
using transforms::outline;
using transforms::recompute;
using transforms::value_and_grad;

}  // namespace abele
