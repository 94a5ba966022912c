#pragma once

#include "autodiff/liveness.h"
#include "ir/ops.h"
#include "llvm/ADT/STLFunctionalExtras.h"

namespace abele::autodiff {

/// Copies the live ops of a functional block into a new graph as built. Loop bodies and branches
/// become graphs of their own, which `adopt_part` must name, and which it gets innermost first.
ir::GraphOp outline(mlir::Block& block, mlir::ValueRange inputs, mlir::ValueRange outputs,
                    const Liveness& liveness, llvm::function_ref<void(ir::GraphOp)> adopt_part);

}  // namespace abele::autodiff
