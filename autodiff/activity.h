#pragma once

#include <map>
#include <optional>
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
  /// The values to which the gradient of `value` flows directly.
  llvm::SmallVector<mlir::Value> values_behind(mlir::Value value);
  /// The same as operand numbers, for a result of an op without regions.
  llvm::SmallVector<unsigned> operands_behind(mlir::OpResult result);
  ir::GraphOp callee_of(ir::CallOp call) const;
  /// The user's gradient of `graph`: the one that was given, or else its custom one.
  std::optional<GradientGraph> given_for(ir::GraphOp graph) const;

 private:
  /// The sources of a graph's results. They are kept apart because outputs may be appended.
  struct Summary {
    std::vector<llvm::BitVector> outputs;
    std::vector<llvm::BitVector> written_inputs;
  };

  const Summary& summary_of(ir::GraphOp graph);
  void propagate(mlir::Block& block, Sources& sources);
  bool inherit(mlir::ValueRange values, Sources& sources);

  const mlir::SymbolTable& symbols_;
  const GivenGradients& given_;
  std::map<mlir::Operation*, Summary> summaries_;
};

/// The values of a functional graph that depend on a required input and reach a provided output.
class Activity {
 public:
  Activity(ir::GraphOp graph, const Request& request, Dependences& dependences);

  /// Also counts `value`, which may be new, as one whose gradient is provided.
  void provide(mlir::Value value);
  /// Makes a new value active or not as `original` is, whatever computes it.
  void substitute(mlir::Value value, mlir::Value original);

  bool is_active(mlir::Value value) const { return active_.contains(value); }
  bool is_active(mlir::Operation* op) const;
  /// What an active call needs of its callee. Positions past its outputs are its updates.
  Request request_of(ir::CallOp call) const;
  /// Whether the gradient passes through a write that `call` makes to a by-reference input.
  bool passes_through_update(ir::CallOp call) const;

 private:
  Dependences& dependences_;
  llvm::DenseSet<mlir::Value> judged_;
  llvm::DenseSet<mlir::Value> active_;
};

}  // namespace abele::autodiff
