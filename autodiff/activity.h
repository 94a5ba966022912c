#pragma once

#include <map>
#include <vector>

#include "autodiff/differentiate.h"
#include "ir/ops.h"
#include "llvm/ADT/BitVector.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/DenseSet.h"

namespace abele::autodiff {

/// The user's own gradient graphs, by forward graph.
using GivenGradients = llvm::DenseMap<mlir::Operation*, const GradientGraph*>;

/// Says along which paths a gradient can flow in functional graphs, seeing through calls.
class Dependences {
 public:
  /// The inputs of its graph to which each value's gradient can flow.
  using Sources = llvm::DenseMap<mlir::Value, llvm::BitVector>;

  Dependences(const mlir::SymbolTable& symbols, const GivenGradients& given)
      : symbols_(symbols), given_(given) {}

  Sources sources_in(ir::GraphOp graph);
  /// The operands to which the gradient of `result`, which no loop made, can flow.
  llvm::SmallVector<unsigned> operands_behind(mlir::OpResult result);
  ir::GraphOp callee_of(ir::CallOp call) const;

 private:
  /// The sources of a graph's results. They are kept apart because outputs may be appended.
  struct Summary {
    std::vector<llvm::BitVector> outputs;
    std::vector<llvm::BitVector> written_inputs;
  };

  const Summary& summary_of(ir::GraphOp graph);
  void propagate(mlir::Block& block, Sources& sources);
  void propagate(ir::LoopOp loop, Sources& sources);

  const mlir::SymbolTable& symbols_;
  const GivenGradients& given_;
  std::map<mlir::Operation*, Summary> summaries_;
};

/// The values of a functional graph that depend on a required input and reach a provided output.
/// It stops at a loop, whose own results are the last that it marks.
class Activity {
 public:
  Activity(ir::GraphOp graph, const Request& request, Dependences& dependences);

  bool is_active(mlir::Operation* op) const;
  /// What an active call needs of its callee.
  Request request_of(ir::CallOp call) const { return requests_.at(call); }

 private:
  llvm::DenseSet<mlir::Value> active_;
  llvm::DenseMap<mlir::Operation*, Request> requests_;
};

}  // namespace abele::autodiff
