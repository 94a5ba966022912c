#include "autodiff/trip_stacks.h"

#include <limits>

namespace abele::autodiff {
namespace {

using Values = llvm::SmallVector<mlir::Value>;

Values values_to_stack(mlir::Block& body) {
  Values values(body.getArguments());
  for (ir::GatherOp gather : body.getOps<ir::GatherOp>()) {
    const auto table = mlir::dyn_cast<mlir::BlockArgument>(gather.getTable());
    const bool is_carried = table && table.getOwner() == &body;
    if (is_carried && ir::count_of(gather) < ir::count_of(table)) values.push_back(gather);
  }
  return values;
}

}  // namespace

ir::Term trip_number(ir::Builder& b, ir::LoopOp loop, int64_t number) {
  const bool is_long = loop.getCount() > std::numeric_limits<int32_t>::max();
  const auto value = b.getIntegerAttr(b.getIntegerType(is_long ? 64 : 32), number);
  return b.make<ir::ConstantOp>(ir::TensorType::get({}, value.getType()), value);
}

// The new loop carries the old one's values, the stacks, and the number of the trip.
TripStacks stack_trips(ir::Builder& b, ir::LoopOp loop, Recomputer& recomputer) {
  const int64_t count = loop.getCountAttr().getInt();
  const std::size_t slots = loop.getNumResults();
  const Values stacked = values_to_stack(*loop.getBody());
  Values initial(loop.getInitial());
  for (const mlir::Value value : stacked) {
    llvm::SmallVector<int64_t> shape{count};
    llvm::append_range(shape, ir::shape_of(value));
    initial.push_back(b.constant(ir::type_of(value).clone(shape), 0));
  }
  initial.push_back(trip_number(b, loop, 0));

  auto stacking = ir::LoopOp::create(b, count, initial);
  ir::Builder inside(b.getLoc(), stacking.getBody(), stacking.getBody()->end());
  const mlir::ValueRange arguments = stacking.getBody()->getArguments();
  const ir::Term trip = inside.term(arguments.back());
  mlir::IRMapping copies;
  copies.map(loop.getBody()->getArguments(), arguments.take_front(slots));
  Values next = recomputer.copy_body(inside, *loop.getBody(), copies);
  TripStacks stacks;
  for (const mlir::Value value : stacked) {
    const unsigned slot = next.size();
    next.push_back(inside.put(arguments[slot], trip, copies.lookup(value), 0));
    stacks[value] = stacking.getResult(slot);
  }
  next.push_back(trip + 1.0);
  ir::YieldOp::create(inside, next);
  return stacks;
}

}  // namespace abele::autodiff
