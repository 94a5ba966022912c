#pragma once

#include <string_view>
#include <vector>

#include "abele/function_transforms.h"
#include "abele/graph.h"
#include "abele/ops/call.h"
#include "frontend/lifting.h"

namespace abele::detail {

/// A function traced into a graph, whose inputs are its arguments and then the tensors that it
/// captures. All are by reference, so calling the graph does what calling the function would.
class LiftedGraph {
 public:
  /// The inputs are made like `arguments`.
  LiftedGraph(const Blame& blame, std::string_view name, std::vector<Tensor> arguments,
              TracedFunction fn);
  explicit LiftedGraph(const TransformedCall& call)
      : LiftedGraph({call.transform, call.where}, call.name, call.arguments, call.fn) {}
  LiftedGraph(const LiftedGraph&) = delete;
  LiftedGraph& operator=(const LiftedGraph&) = delete;
  /// Discards the graph, unless it was called or kept.
  ~LiftedGraph();

  const Graph& graph() const { return graph_; }
  /// The inputs that stand for the arguments.
  std::vector<Tensor> parameters() const;
  /// The tensors that the other inputs stand for.
  std::vector<Tensor> captured() const;

  /// Throws what `call` would, and changes nothing.
  void check_call() const;
  CallSiteInfo call() const;
  void keep() { kept_ = true; }

 private:
  CallInputs call_inputs() const;

  Blame blame_;
  std::vector<Tensor> arguments_;
  Graph graph_;
  bool kept_ = false;
};

}  // namespace abele::detail
