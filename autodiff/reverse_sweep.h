#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "autodiff/activity.h"
#include "autodiff/differentiate.h"
#include "ir/functionalise.h"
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

/// Gives the gradient graph that serves a call.
using GradientSource =
    llvm::function_ref<absl::StatusOr<GradientGraph>(ir::CallOp, const Request&)>;

/// Whether a backward pass takes forward values from the forward pass, or computes them again.
enum class ForwardValues : std::uint8_t { saved, recomputed };

/// Appends the backward pass to a scratch functional graph. Much of it may be dead code.
absl::StatusOr<Backward> sweep_in_reverse(ir::GraphOp graph, const Request& request,
                                          ForwardValues forward_values, Dependences& dependences,
                                          ir::WriteAnalysis& writes, GradientSource gradient_of);

}  // namespace abele::autodiff
