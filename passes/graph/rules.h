#pragma once

#include <optional>

#include "ir/builder.h"

// The rewrites of the simplify pass. None changes a bit of any result, for NaN, infinities and
// signed zeros too, beyond the order in which a reduction or a dot takes its terms.
namespace abele::passes {

/// The number that fills `value`, or null if it is no constant.
inline mlir::TypedAttr constant_in(mlir::Value value) {
  auto constant = value.getDefiningOp<ir::ConstantOp>();
  return constant ? constant.getValue() : nullptr;
}

/// The value of a bool `condition`, if it is a constant.
inline std::optional<bool> known_truth(mlir::Value condition) {
  const mlir::TypedAttr number = constant_in(condition);
  if (!number) return std::nullopt;
  return !mlir::cast<mlir::IntegerAttr>(number).getValue().isZero();
}

/// The number that an elementwise op makes of constant operands, or null if that must wait for the
/// device.
mlir::TypedAttr fold_elementwise(mlir::Operation* op);

/// A simpler equal of the only result of `op`, made with `b`, or null.
mlir::Value simplify_value(ir::Builder& b, mlir::Operation* op);

/// The part of `simplify_value` for slices and indexed ops whose results are not empty.
mlir::Value simplify_indexed(ir::Builder& b, mlir::Operation* op);

/// Turns the sum of tensors that are padded with constants, as the gradients of a split's parts
/// are, into inserts into one tensor. Null for any other sum.
mlir::Value add_within_windows(ir::Builder& b, ir::AddOp add);

/// Takes one step towards a simpler loop, if it can. That may erase the op, and leave others just
/// before its place.
bool simplify_loop(ir::LoopOp loop);

/// The same for an `if`.
bool simplify_branch(ir::IfOp op);

}  // namespace abele::passes
