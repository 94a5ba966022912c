#pragma once

#include "ir/ops.h"

namespace abele::passes {

/// The operand whose memory `result` must take: a loop's initial value, an input that a callee
/// updates, or the destination of a kernel that writes only part of it. Null for any other result.
mlir::OpOperand* tied_operand(mlir::OpResult result, const mlir::SymbolTable& symbols);

/// Gives a `copy` of its own to each use that needs its value in one particular place: tied
/// operands, yields, returns and writes. Those places are then free whenever they are needed.
void insert_copies(ir::GraphOp graph, const mlir::SymbolTable& symbols);

}  // namespace abele::passes
