#pragma once

#include <optional>

#include "autodiff/differentiate.h"

namespace abele::autodiff {

/// Notes on `gradient.forward` that its calls are always to be differentiated with `gradient`.
void set_custom_gradient(const GradientGraph& gradient);

bool has_custom_gradient(ir::GraphOp forward);
std::optional<GradientGraph> custom_gradient_of(ir::GraphOp forward,
                                                const mlir::SymbolTable& symbols);

}  // namespace abele::autodiff
