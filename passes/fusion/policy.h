#pragma once

#include <string>

#include "passes/fusion/partition.h"

namespace abele::passes {

/// For each computation, why producers of its operands are in other kernels.
using Refusals = llvm::DenseMap<mlir::Operation*, llvm::SmallVector<std::string, 1>>;

/// Decides which computations of `block` share a kernel. It may clone cheap ones.
Refusals group_computations(mlir::Block& block, Partition& partition);

}  // namespace abele::passes
