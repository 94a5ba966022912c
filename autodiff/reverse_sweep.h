#pragma once

#include "autodiff/activity.h"
#include "autodiff/differentiate.h"
#include "ir/ops.h"
#include "llvm/ADT/STLFunctionalExtras.h"

namespace abele::autodiff {

/// The backward pass, which follows the forward ops in one block and uses their values directly.
struct Backward {
  /// Its first op, or the terminator if it has none.
  mlir::Operation* start;
  /// New arguments of the block, one for each provided gradient.
  llvm::SmallVector<mlir::Value> seeds;
  /// One for each required input.
  llvm::SmallVector<mlir::Value> gradients;
};

/// Appends the backward pass to a scratch functional graph. Much of it may be dead code.
Backward sweep_in_reverse(ir::GraphOp graph, const Request& request, const Activity& activity,
                          llvm::function_ref<const GradientGraph&(ir::CallOp)> gradient_of);

}  // namespace abele::autodiff
