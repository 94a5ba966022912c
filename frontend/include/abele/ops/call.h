#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <ranges>
#include <utility>
#include <vector>

#include "abele/export.h"
#include "abele/graph.h"
#include "abele/handle.h"
#include "abele/location.h"
#include "abele/tensor.h"

namespace abele {

/// Binds inputs of a graph to values of its caller, in any order.
using InputsDict = std::vector<std::pair<Tensor, Operand>>;

/// The arguments of a call. Host data becomes a constant of the input's dtype.
struct CallInputs {
  /// For the leading inputs.
  std::vector<Operand> inputs;
  InputsDict inputs_dict;
};

/// One call or repeat. It stays current when the call gains outputs.
class ABELE_API CallSiteInfo {
 public:
  explicit CallSiteInfo(const detail::Handle& handle) : handle_(handle) {}

  Graph called_graph() const;
  /// The caller's tensors, in the order of the called graph's inputs.
  std::vector<Tensor> inputs() const;
  std::vector<Tensor> outputs() const;
  Tensor parent_input(std::int64_t idx, Location where = {}) const;
  Tensor parent_output(std::int64_t idx, Location where = {}) const;

  /// The caller's tensor for an input or, failing that, an output of the called graph.
  Tensor graph_to_parent(const Tensor& graph_tensor, Location where = {}) const;
  /// The first input of the called graph that `parent_tensor` was passed to.
  Tensor parent_to_graph(const Tensor& parent_tensor, Location where = {}) const;

  // Translate positions between the called graph and the call. They throw IndexError for a
  // position that the other side lacks, such as an output that a repeat ignores.
  std::int64_t graph_to_parent_input_index(std::int64_t idx, Location where = {}) const;
  std::int64_t parent_to_graph_input_index(std::int64_t idx, Location where = {}) const;
  std::int64_t graph_to_parent_output_index(std::int64_t idx, Location where = {}) const;
  std::int64_t parent_to_graph_output_index(std::int64_t idx, Location where = {}) const;

  /// Passes `parent_tensor` by reference, at this call only.
  void set_parent_input_modified(const Tensor& parent_tensor, Location where = {}) const;

  const detail::Handle& handle() const { return handle_; }

 private:
  detail::Handle handle_;
};

namespace detail {

inline void add_argument(CallInputs& call, const InputsDict& entries, Location /*where*/) {
  call.inputs_dict.insert(call.inputs_dict.end(), entries.begin(), entries.end());
}

template <typename Arg>
void add_argument(CallInputs& call, const Arg& arg, Location where) {
  if constexpr (requires { requires std::derived_from<std::ranges::range_value_t<Arg>, Tensor>; }) {
    for (const Tensor& tensor : arg) call.inputs.emplace_back(tensor, where);
  } else {
    call.inputs.emplace_back(arg, where);
  }
}

template <typename... Args>
CallInputs collect_arguments([[maybe_unused]] Location where, const Args&... args) {
  CallInputs call;
  (add_argument(call, args, where), ...);
  return call;
}

/// Throws ValueError unless `graph` has `count` outputs, apart from any that autodiff appended.
ABELE_API void expect_outputs(const Located<Graph>& graph, std::size_t count);

/// The outputs of `site` that autodiff did not append.
ABELE_API std::vector<Tensor> declared_outputs(const CallSiteInfo& site);

template <std::size_t N>
std::array<Tensor, N> unpack_outputs(const CallSiteInfo& site) {
  const std::vector<Tensor> outputs = declared_outputs(site);
  return [&]<std::size_t... I>(std::index_sequence<I...>) {
    return std::array<Tensor, N>{outputs[I]...};
  }(std::make_index_sequence<N>());
}

}  // namespace detail

// In the variadic forms, each argument is a tensor, a range of tensors, host data, or an
// InputsDict. `call<N>` and `repeat<N>` return an array, for structured bindings.
namespace ops {

/// Runs `graph` once. Inputs are passed by value unless marked otherwise; outputs are new tensors.
ABELE_API CallSiteInfo call_with_info(const Located<Graph>& graph, const CallInputs& inputs);

/// Runs `graph` `repeat_count` times. Output i feeds input i of the next trip, and writes to a
/// by-reference input accumulate. Outputs that autodiff appended are ignored.
ABELE_API CallSiteInfo repeat_with_info(const Located<Graph>& graph, std::int64_t repeat_count,
                                        const CallInputs& inputs);

template <typename... Args>
CallSiteInfo call_with_info(const Located<Graph>& graph, const Args&... args) {
  return call_with_info(graph, detail::collect_arguments(graph.where, args...));
}

template <typename... Args>
std::vector<Tensor> call(const Located<Graph>& graph, const Args&... args) {
  return call_with_info(graph, args...).outputs();
}

template <std::size_t N, typename... Args>
std::array<Tensor, N> call(const Located<Graph>& graph, const Args&... args) {
  detail::expect_outputs(graph, N);
  return detail::unpack_outputs<N>(call_with_info(graph, args...));
}

template <typename... Args>
CallSiteInfo repeat_with_info(const Located<Graph>& graph, std::int64_t repeat_count,
                              const Args&... args) {
  return repeat_with_info(graph, repeat_count, detail::collect_arguments(graph.where, args...));
}

template <typename... Args>
std::vector<Tensor> repeat(const Located<Graph>& graph, std::int64_t repeat_count,
                           const Args&... args) {
  return repeat_with_info(graph, repeat_count, args...).outputs();
}

template <std::size_t N, typename... Args>
std::array<Tensor, N> repeat(const Located<Graph>& graph, std::int64_t repeat_count,
                             const Args&... args) {
  detail::expect_outputs(graph, N);
  return detail::unpack_outputs<N>(repeat_with_info(graph, repeat_count, args...));
}

}  // namespace ops
}  // namespace abele
