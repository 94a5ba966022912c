#pragma once

#include <concepts>
#include <functional>
#include <ranges>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "abele/export.h"
#include "abele/graph.h"
#include "abele/tensor.h"

// How `Ir::create_graph` turns a C++ function's arguments and results into inputs and outputs.
namespace abele {
namespace detail {

/// For work whose line is unknown: a variadic template cannot learn its caller's.
inline const Location kNowhere("", 0);

/// An input that `create_graph` made for an argument.
struct Parameter : Tensor {
  explicit Parameter(const TensorSpec& spec)
      : Tensor(graph_input(spec.shape, spec.dtype, {.meta_shape = spec.meta_shape}, kNowhere)) {}
  explicit Parameter(const Tensor& like) : Parameter(like.spec()) {}
};

ABELE_API void pass_by_reference(const Parameter& input);

/// Takes a graph whose tracing threw out of its Ir, unless something calls it already.
ABELE_API void discard(const Graph& graph);

}  // namespace detail

/// As a parameter type of a function given to `create_graph`: writes reach the caller's tensor.
class TensorByRef : public Tensor {
 public:
  TensorByRef(const detail::Parameter& input) : Tensor(input) { detail::pass_by_reference(input); }
};

namespace detail {

template <typename T>
concept Traced = std::derived_from<T, Tensor> || std::same_as<T, TensorSpec>;

/// The inputs made for a list. Like a Parameter, it becomes whichever form the function asks for.
struct Parameters : std::vector<Tensor> {
  std::vector<Parameter> inputs;

  template <typename Range>
  explicit Parameters(const Range& likes) {
    for (const auto& like : likes) push_back(inputs.emplace_back(spec_of(like)));
  }

  operator std::vector<TensorByRef>() const { return {inputs.begin(), inputs.end()}; }

  static TensorSpec spec_of(const Tensor& like) { return like.spec(); }
  static TensorSpec spec_of(const TensorSpec& like) { return like; }
};

template <typename Arg>
decltype(auto) declare(Arg&& arg) {
  using Plain = std::remove_cvref_t<Arg>;
  if constexpr (Traced<Plain>) {
    return Parameter(Parameters::spec_of(arg));
  } else if constexpr (requires { requires Traced<std::ranges::range_value_t<Plain>>; }) {
    return Parameters(arg);
  } else {
    return std::forward<Arg>(arg);
  }
}

template <typename Result>
void declare_outputs(const Result& result) {
  if constexpr (std::derived_from<Result, Tensor>) {
    graph_output(result, kNowhere);
  } else if constexpr (std::ranges::range<Result>) {
    for (const auto& element : result) declare_outputs(element);
  } else {
    std::apply([](const auto&... elements) { (declare_outputs(elements), ...); }, result);
  }
}

template <typename Fn, typename... Args>
void trace(Fn&& fn, Args&&... args) {
  // Braces evaluate left to right, which puts the inputs in the order of the arguments.
  std::tuple<decltype(declare(std::forward<Args>(args)))...> declared{
      declare(std::forward<Args>(args))...};
  const auto call = [&] { return std::apply(std::forward<Fn>(fn), std::move(declared)); };
  if constexpr (std::is_void_v<decltype(call())>) {
    call();
  } else {
    declare_outputs(call());
  }
}

}  // namespace detail
}  // namespace abele
