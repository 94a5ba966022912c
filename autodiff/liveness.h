#pragma once

#include "autodiff/reverse_sweep.h"
#include "ir/functionalise.h"
#include "llvm/ADT/DenseSet.h"

namespace abele::autodiff {

/// What the gradients and the effects of a backward pass depend on. Each value that a loop carries
/// is judged alone, which is what keeps values that no rule needs from being stacked.
class Liveness {
 public:
  Liveness(const ir::FunctionalGraph& forward, const Backward& backward);

  /// A carried value is live if the loop's result for it is.
  bool is_live(mlir::Value value) const { return values_.contains(value); }
  /// Whether the gradient graph runs `op`.
  bool is_live(mlir::Operation* op) const { return ops_.contains(op); }
  /// The live values that must come from the forward graph, in its order.
  llvm::SmallVector<mlir::Value> supplied() const;

 private:
  bool is_supplied(mlir::Value value) const;
  void need(mlir::ValueRange values);
  void need_op(mlir::Operation* op);
  void follow(mlir::Value value);

  const ir::FunctionalGraph& forward_;
  llvm::DenseSet<mlir::Value> values_;
  llvm::DenseSet<mlir::Operation*> ops_;
  llvm::SmallVector<mlir::Value> pending_;
};

}  // namespace abele::autodiff
