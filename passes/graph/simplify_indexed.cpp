// Rules for slices and the indexed ops. They also see to it that no kernel gets an empty operand.

#include "llvm/ADT/TypeSwitch.h"
#include "passes/graph/rules.h"

namespace abele::passes {
namespace {

using mlir::Value;

/// Whether `slice` takes just the elements that `insert` sets.
bool have_same_window(ir::SliceOp slice, ir::InsertOp insert) {
  return slice.getType() == insert.getUpdate().getType() &&
         slice.getStarts() == insert.getStarts() && slice.getSteps() == insert.getSteps();
}

bool takes_all_in_order(ir::SliceOp op) {
  return op.getType() == op.getInput().getType() &&
         llvm::all_of(op.getStarts(), [](int64_t start) { return start == 0; });
}

Value slice_of_slice(ir::Builder& b, ir::SliceOp inner, ir::SliceOp outer) {
  llvm::SmallVector<int64_t> starts;
  llvm::SmallVector<int64_t> steps;
  for (const auto [axis, size] : llvm::enumerate(ir::shape_of(outer))) {
    const int64_t inner_step = inner.getSteps()[axis];
    starts.push_back(inner.getStarts()[axis] + outer.getStarts()[axis] * inner_step);
    // A step that is never taken may be large enough to overflow.
    steps.push_back(size == 1 ? 1 : outer.getSteps()[axis] * inner_step);
  }
  return b.slice(inner.getInput(), starts, ir::shape_of(outer), steps);
}

Value simplify(ir::Builder& b, ir::SliceOp op) {
  const Value input = op.getInput();
  if (takes_all_in_order(op)) return input;
  if (auto inner = input.getDefiningOp<ir::SliceOp>()) return slice_of_slice(b, inner, op);
  auto insert = input.getDefiningOp<ir::InsertOp>();
  return insert && have_same_window(op, insert) ? insert.getUpdate() : nullptr;
}

Value simplify(ir::Builder& b, ir::InsertOp op) {
  const Value update = op.getUpdate();
  if (ir::count_of(update) == 0) return op.getDestination();
  // A window that covers everything can at most reverse some axes, which is its own inverse.
  if (update.getType() == op.getType()) {
    return b.slice(update, op.getStarts(), ir::shape_of(op), op.getSteps());
  }
  auto slice = update.getDefiningOp<ir::SliceOp>();
  const bool restores =
      slice && slice.getInput() == op.getDestination() && have_same_window(slice, op);
  return restores ? op.getDestination() : nullptr;
}

Value simplify(ir::Builder& b, ir::GatherOp op) {
  return ir::count_of(op.getTable()) == 0 ? b.constant_like(op, 0) : Value();
}

Value simplify(ir::Builder& /*b*/, ir::ScatterOp op) {
  return ir::count_of(op.getUpdates()) == 0 ? op.getDestination() : nullptr;
}

/// The least and the greatest index that `insert` sets along an axis.
std::pair<int64_t, int64_t> reach_of(ir::InsertOp insert, int64_t axis) {
  const int64_t first = insert.getStarts()[axis];
  const int64_t last =
      first + (ir::shape_of(insert.getUpdate())[axis] - 1) * insert.getSteps()[axis];
  return {std::min(first, last), std::max(first, last)};
}

/// The number that `value` has wherever `window` inserts, if it is a constant with other parts
/// inserted, or else null.
/// The search is cut short, to keep the time linear.
mlir::TypedAttr constant_under(ir::InsertOp window, Value value) {
  constexpr int kMaxParts = 16;
  for (int parts = 0; parts < kMaxParts; ++parts) {
    auto insert = value.getDefiningOp<ir::InsertOp>();
    if (!insert) return constant_in(value);
    const auto lie_apart = [&](int64_t axis) {
      return reach_of(insert, axis).second < reach_of(window, axis).first ||
             reach_of(window, axis).second < reach_of(insert, axis).first;
    };
    if (llvm::none_of(llvm::seq(ir::rank_of(value)), lie_apart)) break;
    value = insert.getDestination();
  }
  return nullptr;
}

}  // namespace

Value add_within_windows(ir::Builder& b, ir::AddOp add) {
  for (const auto& [padded, other] :
       {std::pair(add.getLhs(), add.getRhs()), std::pair(add.getRhs(), add.getLhs())}) {
    auto insert = padded.getDefiningOp<ir::InsertOp>();
    if (!insert || !constant_under(insert, insert.getDestination())) continue;
    const mlir::TypedAttr number = constant_under(insert, other);
    if (!number) continue;
    const ir::Term update = b.term(insert.getUpdate());
    return b.insert(b.term(insert.getDestination()) + b.term(other),
                    update + b.make<ir::ConstantOp>(update.getType(), number), insert.getStarts(),
                    insert.getSteps());
  }
  return nullptr;
}

Value simplify_indexed(ir::Builder& b, mlir::Operation* op) {
  return llvm::TypeSwitch<mlir::Operation*, Value>(op)
      .Case<ir::SliceOp, ir::InsertOp, ir::GatherOp, ir::ScatterOp>(
          [&](auto typed) { return simplify(b, typed); })
      .Default(Value());
}

}  // namespace abele::passes
