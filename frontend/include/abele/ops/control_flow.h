#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "abele/export.h"
#include "abele/graph.h"
#include "abele/handle.h"
#include "abele/location.h"
#include "abele/ops/call.h"
#include "abele/tensor.h"

namespace abele {

/// One conditional. Methods that take a position throw IndexError for one that does not exist.
class ABELE_API ConditionalSiteInfo {
 public:
  explicit ConditionalSiteInfo(const detail::Handle& handle) : handle_(handle) {}

  /// The "then" branch and the "else" branch.
  std::pair<Graph, Graph> called_graph() const;
  /// The condition, the inputs of the "then" branch, and those of the "else" branch.
  std::vector<Tensor> inputs() const;
  std::vector<Tensor> outputs() const;
  Tensor parent_input(std::int64_t idx, Location where = {}) const;
  Tensor parent_output(std::int64_t idx, Location where = {}) const;

  /// The caller's tensor for an input or, failing that, an output of either branch.
  Tensor graph_to_parent(const Tensor& graph_tensor, Location where = {}) const;
  /// The first input of a branch that `parent_tensor` was passed to.
  Tensor parent_to_graph(const Tensor& parent_tensor, Location where = {}) const;

  /// Whether an input other than the condition goes to the "then" branch.
  bool is_parent_index_in_then_branch(std::int64_t idx, Location where = {}) const;
  std::int64_t graph_to_parent_input_index(std::int64_t idx, bool then_branch = true,
                                           Location where = {}) const;
  std::int64_t parent_to_graph_input_index(std::int64_t idx, Location where = {}) const;
  std::int64_t graph_to_parent_output_index(std::int64_t idx, bool then_branch = true,
                                            Location where = {}) const;
  std::int64_t parent_to_graph_output_index(std::int64_t idx, bool then_branch = true,
                                            Location where = {}) const;

  const detail::Handle& handle() const { return handle_; }

 private:
  detail::Handle handle_;
};

/// What one step of a scan gives, and what the whole scan gives.
struct ScanResult {
  std::vector<Tensor> carry;
  std::vector<Tensor> ys;
};

using ScanFunction =
    std::function<ScanResult(const std::vector<Tensor>& carry, const std::vector<Tensor>& xs)>;

namespace ops {

/// Runs one of two graphs, as `cond`, a bool of one element, says. Each has its own inputs. Their
/// outputs must agree, apart from any that autodiff appended, which are ignored.
ABELE_API ConditionalSiteInfo conditional_with_info(const Tensor& cond, const Graph& then_branch,
                                                    const Graph& else_branch,
                                                    const CallInputs& then_inputs = {},
                                                    const CallInputs& else_inputs = {},
                                                    Location where = {});

inline std::vector<Tensor> conditional(const Tensor& cond, const Graph& then_branch,
                                       const Graph& else_branch, const CallInputs& then_inputs = {},
                                       const CallInputs& else_inputs = {}, Location where = {}) {
  return conditional_with_info(cond, then_branch, else_branch, then_inputs, else_inputs, where)
      .outputs();
}

/// As `repeat` with a fixed count, but the count is an integer tensor of one element, read once
/// before the first trip. A negative one means no trips. It cannot be differentiated.
ABELE_API std::vector<Tensor> repeat(const Located<Graph>& graph, const Tensor& repeat_count,
                                     const CallInputs& inputs);

/// Repeats `body_graph` while `cond_graph` gives true. That takes the same inputs, or the leading
/// ones, and has one output, a bool of one element. It cannot be differentiated.
ABELE_API std::vector<Tensor> while_loop(const Located<Graph>& cond_graph, const Graph& body_graph,
                                         const CallInputs& inputs);

template <typename... Args>
std::vector<Tensor> repeat(const Located<Graph>& graph, const Tensor& repeat_count,
                           const Args&... args) {
  return repeat(graph, repeat_count, detail::collect_arguments(graph.where, args...));
}

template <typename... Args>
std::vector<Tensor> while_loop(const Located<Graph>& cond_graph, const Graph& body_graph,
                               const Args&... args) {
  return while_loop(cond_graph, body_graph, detail::collect_arguments(cond_graph.where, args...));
}

/// Runs `fn` on each index of the first axis of `xs`, passing its carry to the next step. The
/// result has the last carry, and each of `ys` stacked along a new first axis. `fn` is traced once,
/// and may use tensors of the enclosing graph, such as weights.
ABELE_API ScanResult scan(const ScanFunction& fn, const std::vector<Tensor>& carry,
                          const std::vector<Tensor>& xs, Location where = {});

/// Replaces `carry` with `body(carry)` for as long as `cond(carry)`, a bool of one element, holds.
/// Both may use and write tensors of the enclosing graph. It cannot be differentiated.
ABELE_API std::vector<Tensor> loop_while(
    const std::function<Tensor(const std::vector<Tensor>& carry)>& cond,
    const std::function<std::vector<Tensor>(const std::vector<Tensor>& carry)>& body,
    const std::vector<Tensor>& carry, Location where = {});

}  // namespace ops
}  // namespace abele
