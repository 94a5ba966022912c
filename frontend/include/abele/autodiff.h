#pragma once

#include <cstdint>
#include <optional>
#include <unordered_map>
#include <vector>

#include "abele/export.h"
#include "abele/graph.h"
#include "abele/location.h"
#include "abele/ops/call.h"
#include "abele/tensor.h"

namespace abele::transforms {

enum class ExpectedConnectionType : std::uint8_t {
  /// The value of the forward tensor.
  Fwd,
  /// Its gradient.
  FwdGrad,
};

/// What one input or output of a gradient graph stands for.
struct ExpectedConnection {
  ExpectedConnectionType connection_type;
  /// An input or output of the forward graph.
  Tensor fwd_tensor;
};

/// A gradient graph, and how it connects to its forward graph.
struct ABELE_API GradGraphInfo {
  Graph graph;
  Graph forward_graph;
  /// One for each input of `graph`: the gradients provided, then the forward values needed.
  std::vector<ExpectedConnection> expected_inputs;
  /// One for each output of `graph`.
  std::vector<ExpectedConnection> expected_outputs;

  /// The forward tensors of `expected_inputs`.
  std::vector<Tensor> inputs() const;
  /// The forward tensors of `expected_outputs`.
  std::vector<Tensor> outputs() const;

  /// Binds the forward values that `graph` needs to the tensors of a call of `forward_graph`.
  InputsDict inputs_dict(const CallSiteInfo& fwd_call_info, Location where = {}) const;

  /// From each input of the forward graph to its gradient in the caller.
  TensorMap<Tensor> fwd_graph_ins_to_grad_parent_outs(const CallSiteInfo& grad_call_info,
                                                      Location where = {}) const;

  /// The same, keyed by the tensors that were passed to the forward call. One that was passed to
  /// several inputs gets the sum of their gradients.
  TensorMap<Tensor> fwd_parent_ins_to_grad_parent_outs(const CallSiteInfo& fwd_call_info,
                                                       const CallSiteInfo& grad_call_info,
                                                       Location where = {}) const;
};

using GradGraphInfos = std::unordered_map<Graph, GradGraphInfo>;

struct AutodiffOptions {
  /// The outputs whose gradients are given. By default, all.
  std::optional<std::vector<Tensor>> grads_provided;
  /// The inputs whose gradients are wanted. By default, all.
  std::optional<std::vector<Tensor>> grads_required;
  /// Gradient graphs to use for graphs that are called, in place of derived ones.
  GradGraphInfos called_graphs_grad_info;
};

/// Builds the gradient graph of `graph`. Intermediate values that it needs are appended to the
/// outputs of `graph`, and calls that were already made gain them.
ABELE_API GradGraphInfo autodiff(const Graph& graph, const AutodiffOptions& options = {},
                                 Location where = {});

/// As `autodiff`, with the gradient graphs of the called graphs too. This is Python's
/// `return_all_grad_graphs=True`.
ABELE_API GradGraphInfos autodiff_all(const Graph& graph, const AutodiffOptions& options = {},
                                      Location where = {});

}  // namespace abele::transforms
