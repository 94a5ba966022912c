// Rules that replace one value. Some also establish what the emitters rely on: no kernel sees an
// empty tensor, and each reduction runs over one stretch of axes.

#include <numeric>

#include "llvm/ADT/TypeSwitch.h"
#include "passes/graph/rules.h"

namespace abele::passes {
namespace {

using mlir::Value;
using Axes = llvm::SmallVector<int64_t>;

Value filled(ir::Builder& b, Value like, mlir::TypedAttr number) {
  return b.make<ir::ConstantOp>(like.getType(), number);
}

Value zeros(ir::Builder& b, Value like) { return b.constant_like(like, 0); }

/// Those of `axes` that do not have size 1 in `shape`.
Axes long_axes(llvm::ArrayRef<int64_t> axes, llvm::ArrayRef<int64_t> shape) {
  return llvm::filter_to_vector(axes, [&](int64_t axis) { return shape[axis] != 1; });
}

Axes squeezed(llvm::ArrayRef<int64_t> shape) {
  return llvm::filter_to_vector(shape, [](int64_t size) { return size != 1; });
}

/// `table[i]` for each i of `indices`.
Axes gather(llvm::ArrayRef<int64_t> table, llvm::ArrayRef<int64_t> indices) {
  return llvm::map_to_vector(indices, [&](int64_t i) { return table[i]; });
}

//===----------------------------------------------------------------------===//
// Elementwise ops
//===----------------------------------------------------------------------===//

/// Whether `value` is a constant with the bits of `number`. To an integer, -0.0 is 0.
bool is_exactly(Value value, double number) {
  const mlir::TypedAttr constant = constant_in(value);
  if (auto real = mlir::dyn_cast_or_null<mlir::FloatAttr>(constant)) {
    return real.getValue().isExactlyValue(number);
  }
  auto integer = mlir::dyn_cast_or_null<mlir::IntegerAttr>(constant);
  return integer && integer.getValue() == static_cast<uint64_t>(number);
}

Value drop_right_identity(mlir::Operation* op, double identity) {
  return is_exactly(op->getOperand(1), identity) ? op->getOperand(0) : nullptr;
}

Value drop_identity(mlir::Operation* op, double identity) {
  if (is_exactly(op->getOperand(0), identity)) return op->getOperand(1);
  return drop_right_identity(op, identity);
}

Value chosen_operand(ir::SelectOp op) {
  if (is_exactly(op.getCondition(), 0)) return op.getOnFalse();
  const bool is_moot = op.getOnTrue() == op.getOnFalse();
  return is_moot || is_exactly(op.getCondition(), 1) ? op.getOnTrue() : nullptr;
}

/// The operand that `op` returns unchanged, if there is one.
Value unchanged_operand(mlir::Operation* op) {
  return llvm::TypeSwitch<mlir::Operation*, Value>(op)
      .Case<ir::CopyOp, ir::DetachOp, ir::ConvertOp>([](auto unary) -> Value {
        return unary.getInput().getType() == unary.getType() ? unary.getInput() : nullptr;
      })
      // Adding +0 is no identity for floats: it turns -0 into +0.
      .Case([](ir::AddOp add) { return drop_identity(add, -0.0); })
      .Case([](ir::SubOp sub) { return drop_right_identity(sub, 0); })
      .Case([](ir::DivOp div) { return drop_right_identity(div, 1); })
      .Case<ir::MulOp, ir::AndOp>([](auto product) { return drop_identity(product, 1); })
      .Case([](ir::OrOp either) { return drop_identity(either, 0); })
      .Case(chosen_operand)
      .Default(Value());
}

/// f(broadcast(x), broadcast(y), c) is broadcast(f(x, y, c)), which computes each value once.
Value compute_before_broadcast(ir::Builder& b, mlir::Operation* op) {
  ir::BroadcastOp model;
  for (const Value operand : op->getOperands()) {
    if (constant_in(operand)) continue;
    auto broadcast = operand.getDefiningOp<ir::BroadcastOp>();
    if (!broadcast || (model && model.getAxes() != broadcast.getAxes())) return nullptr;
    model = broadcast;
  }
  if (!model) return nullptr;

  const auto narrowed = [&](Value value) {
    return ir::type_of(model.getInput()).clone(ir::element_of(value));
  };
  const auto operands = llvm::map_to_vector(op->getOperands(), [&](Value operand) -> Value {
    if (auto broadcast = operand.getDefiningOp<ir::BroadcastOp>()) return broadcast.getInput();
    return b.make<ir::ConstantOp>(narrowed(operand), constant_in(operand));
  });
  mlir::Operation* narrow = b.clone(*op);
  narrow->setOperands(operands);
  narrow->getResult(0).setType(narrowed(op->getResult(0)));
  return b.make<ir::BroadcastOp>(op->getResult(0).getType(), narrow->getResult(0), model.getAxes());
}

Value simplify(ir::Builder& b, ir::ElementwiseOpInterface op) {
  if (const Value operand = unchanged_operand(op)) return operand;
  if (const mlir::TypedAttr number = fold_elementwise(op)) {
    return filled(b, op->getResult(0), number);
  }
  return compute_before_broadcast(b, op);
}

//===----------------------------------------------------------------------===//
// Rearranging ops
//===----------------------------------------------------------------------===//

/// A reshaped broadcast is a broadcast if each axis of its input survives whole.
Value reshape_broadcast(ir::Builder& b, ir::BroadcastOp broadcast, ir::TensorType type) {
  const auto old_shape = ir::shape_of(broadcast);
  const Axes old_strides = ir::row_major_strides(old_shape);
  const Axes strides = ir::row_major_strides(type.getShape());
  const Axes old_axes = long_axes(broadcast.getAxes(), old_shape);
  Axes axes;
  for (const int64_t axis : llvm::seq(type.getRank())) {
    const auto is_same = [&](int64_t old) {
      return old_shape[old] == type.getDimSize(axis) && old_strides[old] == strides[axis];
    };
    if (llvm::any_of(old_axes, is_same)) axes.push_back(axis);
  }
  if (axes.size() != old_axes.size()) return nullptr;
  const Value input = b.reshape(broadcast.getInput(), gather(old_shape, old_axes));
  return b.make<ir::BroadcastOp>(type, input, axes);
}

Value simplify(ir::Builder& b, ir::ReshapeOp op) {
  const Value input = op.getInput();
  if (input.getType() == op.getType()) return input;
  if (auto inner = input.getDefiningOp<ir::ReshapeOp>()) {
    return b.reshape(inner.getInput(), ir::shape_of(op));
  }
  if (auto broadcast = input.getDefiningOp<ir::BroadcastOp>()) {
    return reshape_broadcast(b, broadcast, op.getType());
  }
  return nullptr;
}

/// Transposes the input of a broadcast instead of its larger result.
Value transpose_broadcast(ir::Builder& b, ir::BroadcastOp broadcast, ir::TransposeOp transpose) {
  const Axes axes = gather(ir::inverse(transpose.getPermutation()), broadcast.getAxes());
  Axes order(axes.size());
  std::iota(order.begin(), order.end(), 0);
  llvm::sort(order, [&](int64_t i, int64_t j) { return axes[i] < axes[j]; });
  return b.make<ir::BroadcastOp>(transpose.getType(), b.transpose(broadcast.getInput(), order),
                                 gather(axes, order));
}

bool swaps_last_two_axes(ir::TransposeOp op) {
  Axes swap(op.getPermutation().size());
  if (swap.size() < 2) return false;
  std::iota(swap.begin(), swap.end(), 0);
  std::swap(swap[swap.size() - 2], swap.back());
  return llvm::equal(op.getPermutation(), swap);
}

Value simplify(ir::Builder& b, ir::TransposeOp op) {
  const Value input = op.getInput();
  if (llvm::is_sorted(long_axes(op.getPermutation(), ir::shape_of(input)))) {
    return b.reshape(input, ir::shape_of(op));
  }
  if (auto inner = input.getDefiningOp<ir::TransposeOp>()) {
    return b.transpose(inner.getInput(), gather(inner.getPermutation(), op.getPermutation()));
  }
  if (auto broadcast = input.getDefiningOp<ir::BroadcastOp>()) {
    return transpose_broadcast(b, broadcast, op);
  }
  auto dot = input.getDefiningOp<ir::DotOp>();
  if (dot && dot->hasOneUse() && dot->getBlock() == op->getBlock() && swaps_last_two_axes(op)) {
    b.setLoc(dot.getLoc());
    return b.dot(dot.getRhs(), dot.getLhs(), !dot.getTransposeRhs(), !dot.getTransposeLhs());
  }
  return nullptr;
}

Value simplify(ir::Builder& b, ir::BroadcastOp op) {
  const Value input = op.getInput();
  if (ir::count_of(input) == ir::count_of(op)) return b.reshape(input, ir::shape_of(op));
  if (auto inner = input.getDefiningOp<ir::BroadcastOp>()) {
    return b.make<ir::BroadcastOp>(op.getType(), inner.getInput(),
                                   gather(op.getAxes(), inner.getAxes()));
  }
  // A broadcast can add axes of size 1 itself.
  auto reshape = input.getDefiningOp<ir::ReshapeOp>();
  if (reshape && llvm::equal(ir::shape_of(reshape.getInput()), squeezed(ir::shape_of(input)))) {
    return b.make<ir::BroadcastOp>(op.getType(), reshape.getInput(),
                                   long_axes(op.getAxes(), ir::shape_of(op)));
  }
  return nullptr;
}

//===----------------------------------------------------------------------===//
// Reductions and dots
//===----------------------------------------------------------------------===//

/// Reduces first, so that the large input is read in order and only the result is transposed.
Value reduce_transpose(ir::Builder& b, ir::TransposeOp transpose, ir::ReduceOp op) {
  const auto permutation = transpose.getPermutation();
  Axes reduced = gather(permutation, op.getAxes());
  llvm::sort(reduced);
  Axes kept = gather(permutation, ir::other_axes(op.getAxes(), std::ssize(permutation)));
  for (int64_t& axis : kept) axis -= llvm::lower_bound(reduced, axis) - reduced.begin();
  return b.transpose(b.reduce(op.getKind(), transpose.getInput(), reduced), kept);
}

Value simplify(ir::Builder& b, ir::ReduceOp op) {
  const Value input = op.getInput();
  if (ir::count_of(input) == 0) {
    return filled(b, op, ir::neutral_element(op.getKind(), ir::element_of(op)));
  }
  const auto shape = ir::shape_of(input);
  const Axes reduced = long_axes(op.getAxes(), shape);
  if (reduced.empty()) return b.reshape(input, ir::shape_of(op));
  if (auto transpose = input.getDefiningOp<ir::TransposeOp>())
    return reduce_transpose(b, transpose, op);

  // Two stages would round twice, so this waits until the terms have been widened.
  if (ir::is_narrow_float(ir::element_of(op))) return nullptr;

  const Axes kept = long_axes(ir::other_axes(op.getAxes(), ir::rank_of(input)), shape);
  for (const int64_t gap : llvm::reverse(kept)) {
    if (gap < reduced.front() || gap > reduced.back()) continue;
    // The inner axes go first, which leaves the numbers of the outer ones as they are.
    const auto outer = op.getAxes().take_while([&](int64_t axis) { return axis < gap; });
    const auto inner = op.getAxes().drop_front(outer.size());
    return b.reduce(op.getKind(), b.reduce(op.getKind(), input, inner), outer);
  }
  return nullptr;
}

Value simplify(ir::Builder& b, ir::DotOp op) {
  if (op.getSizes().k == 0) return zeros(b, op);

  const auto untransposed = [&](Value operand) -> Value {
    auto convert = operand.getDefiningOp<ir::ConvertOp>();
    auto transpose = (convert ? convert.getInput() : operand).getDefiningOp<ir::TransposeOp>();
    if (!transpose || !swaps_last_two_axes(transpose)) return nullptr;
    return b.convert(transpose.getInput(), ir::element_of(operand));
  };
  if (const Value lhs = untransposed(op.getLhs())) {
    return b.dot(lhs, op.getRhs(), !op.getTransposeLhs(), op.getTransposeRhs());
  }
  if (const Value rhs = untransposed(op.getRhs())) {
    return b.dot(op.getLhs(), rhs, op.getTransposeLhs(), !op.getTransposeRhs());
  }
  return nullptr;
}

}  // namespace

Value simplify_value(ir::Builder& b, mlir::Operation* op) {
  if (mlir::isa<ir::ConstantOp>(op)) return nullptr;
  const Value result = op->getResult(0);
  if (ir::count_of(result) == 0 && mlir::isMemoryEffectFree(op)) return zeros(b, result);
  if (mlir::isa<ir::RearrangeOpInterface>(op)) {
    if (const mlir::TypedAttr number = constant_in(op->getOperand(0))) {
      return filled(b, result, number);
    }
  }
  if (auto add = mlir::dyn_cast<ir::AddOp>(op)) {
    if (const Value inserted = add_within_windows(b, add)) return inserted;
  }
  return llvm::TypeSwitch<mlir::Operation*, Value>(op)
      .Case<ir::ElementwiseOpInterface, ir::ReshapeOp, ir::TransposeOp, ir::BroadcastOp,
            ir::ReduceOp, ir::DotOp>([&](auto typed) { return simplify(b, typed); })
      .Case([](ir::PrintGradientOp print) -> Value { return print.getInput(); })
      .Default([&](mlir::Operation* other) { return simplify_indexed(b, other); });
}

}  // namespace abele::passes
