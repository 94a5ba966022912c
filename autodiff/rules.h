#pragma once

#include <optional>

#include "ir/builder.h"

namespace abele::autodiff {

/// A gradient for each of some values. A null one is zero.
using Gradients = llvm::SmallVector<mlir::Value, 2>;

/// Builds the gradients of the leading operands of `op` from those of its results, at least one of
/// which is not null. They may be of any float type. Returns nothing if `op` has no rule.
std::optional<Gradients> apply_rule(ir::Builder& b, mlir::Operation* op,
                                    const Gradients& of_results);

}  // namespace abele::autodiff
