// Each op joins the axes of its operands and results that it treats as one, index for index, and
// ties those along which it moves or combines elements. A set with no tied axis is independent.

#include "passes/graph/independent_axes.h"

#include "ir/builder.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/IntEqClasses.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/TypeSwitch.h"

namespace abele::passes {
namespace {

using mlir::Value;

class AxisSets {
 public:
  /// False if it does not know the op.
  bool add(mlir::Operation* op) {
    for (const Value result : op->getResults()) number_of(result, 0);
    return llvm::TypeSwitch<mlir::Operation*, bool>(op)
        .Case([](ir::CheckIndexOp) { return false; })
        .Case<ir::ElementwiseOpInterface, ir::ConstantOp, ir::IotaOp, ir::BroadcastOp,
              ir::TransposeOp, ir::ReshapeOp, ir::SliceOp, ir::InsertOp, ir::GatherOp,
              ir::ScatterOp, ir::ReduceOp, ir::DotOp, ir::YieldOp>([&](auto typed) {
          relate(typed);
          return true;
        })
        .Default(false);
  }

  llvm::SmallVector<IndependentAxis, 2> independent_in(mlir::ValueRange carried) {
    for (const auto& [value, first] : firsts_) {
      // A value cannot be cut along two axes at once.
      llvm::SmallDenseSet<unsigned> seen;
      for (const int64_t axis : llvm::seq(ir::rank_of(value))) {
        if (!seen.insert(set_of(value, axis)).second) tie(value, axis);
      }
    }
    llvm::DenseSet<unsigned> passed;
    for (const unsigned axis : tied_) passed.insert(sets_.findLeader(axis));

    llvm::SmallDenseMap<unsigned, size_t> places;
    llvm::SmallVector<IndependentAxis, 2> found;
    for (const Value value : carried) {
      for (const auto [axis, size] : llvm::enumerate(ir::shape_of(value))) {
        const unsigned set = set_of(value, static_cast<int64_t>(axis));
        if (!passed.insert(set).second) continue;
        places[set] = found.size();
        found.emplace_back().size = size;
      }
    }
    for (const auto& [value, first] : firsts_) {
      for (const int64_t axis : llvm::seq(ir::rank_of(value))) {
        const auto place = places.find(set_of(value, axis));
        if (place != places.end()) found[place->second].positions[value] = axis;
      }
    }
    return found;
  }

 private:
  unsigned number_of(Value value, int64_t axis) {
    const auto [entry, is_new] = firsts_.try_emplace(value, count_);
    if (is_new) sets_.grow(count_ += ir::rank_of(value));
    return entry->second + axis;
  }

  unsigned set_of(Value value, int64_t axis) { return sets_.findLeader(number_of(value, axis)); }
  void tie(Value value, int64_t axis) { tied_.push_back(number_of(value, axis)); }

  void join(Value a, int64_t axis_of_a, Value b, int64_t axis_of_b) {
    const unsigned first = number_of(a, axis_of_a);
    sets_.join(first, number_of(b, axis_of_b));
  }

  /// Joins axes at equal positions where they `match`, and ties the others.
  void join_where(Value a, Value b, llvm::function_ref<bool(int64_t)> match) {
    for (const int64_t axis : llvm::seq(ir::rank_of(a))) {
      if (match(axis)) {
        join(a, axis, b, axis);
      } else {
        tie(a, axis);
        tie(b, axis);
      }
    }
  }

  void join_all(Value a, Value b) {
    join_where(a, b, [](int64_t) { return true; });
  }

  void join_window(Value whole, Value part, llvm::ArrayRef<int64_t> steps) {
    join_where(whole, part, [&](int64_t axis) {
      return ir::shape_of(whole)[axis] == ir::shape_of(part)[axis] && steps[axis] == 1;
    });
  }

  void join_but(Value a, Value b, uint64_t indexed) {
    join_where(a, b, [&](int64_t axis) { return std::cmp_not_equal(axis, indexed); });
  }

  void relate(ir::ElementwiseOpInterface op) {
    for (const Value operand : op->getOperands()) join_all(operand, op->getResult(0));
  }

  static void relate(ir::ConstantOp /*op*/) {}
  void relate(ir::IotaOp op) { tie(op, op.getAxisAttr().getInt()); }

  void relate(ir::BroadcastOp op) {
    for (const int64_t axis : llvm::seq(ir::rank_of(op.getInput()))) {
      join(op.getInput(), axis, op, op.getAxes()[axis]);
    }
  }

  void relate(ir::TransposeOp op) {
    for (const int64_t axis : llvm::seq(ir::rank_of(op))) {
      join(op, axis, op.getInput(), op.getPermutation()[axis]);
    }
  }

  /// An axis survives if it keeps its size and its stride.
  void relate(ir::ReshapeOp op) {
    const auto follow = [&](Value from, Value to) {
      const auto old_strides = ir::row_major_strides(ir::shape_of(from));
      const auto strides = ir::row_major_strides(ir::shape_of(to));
      const auto axes = llvm::seq(ir::rank_of(to));
      for (const int64_t old : llvm::seq(ir::rank_of(from))) {
        const auto same = llvm::find_if(axes, [&](int64_t axis) {
          return ir::shape_of(to)[axis] == ir::shape_of(from)[old] &&
                 strides[axis] == old_strides[old];
        });
        same == axes.end() ? tie(from, old) : join(from, old, to, *same);
      }
    };
    follow(op.getInput(), op);
    follow(op, op.getInput());
  }

  void relate(ir::SliceOp op) { join_window(op.getInput(), op, op.getSteps()); }

  void relate(ir::InsertOp op) {
    join_all(op.getDestination(), op);
    join_window(op, op.getUpdate(), op.getSteps());
  }

  void relate(ir::GatherOp op) {
    join_all(op.getIndices(), op);
    join_but(op.getTable(), op, op.getAxis());
  }

  void relate(ir::ScatterOp op) {
    join_all(op.getDestination(), op);
    join_all(op.getIndices(), op.getUpdates());
    join_but(op, op.getUpdates(), op.getAxis());
  }

  void relate(ir::ReduceOp op) {
    for (const int64_t axis : op.getAxes()) tie(op.getInput(), axis);
    const auto kept = ir::other_axes(op.getAxes(), ir::rank_of(op.getInput()));
    for (const int64_t axis : llvm::seq(ir::rank_of(op))) join(op, axis, op.getInput(), kept[axis]);
  }

  void relate(ir::DotOp op) {
    const int64_t rows = ir::rank_of(op) - 2;
    const int64_t columns = rows + 1;
    const auto relate_operand = [&](Value operand, int64_t kept, bool is_transposed) {
      for (const int64_t axis : llvm::seq(rows)) join(op, axis, operand, axis);
      const int64_t other = kept == rows ? columns : rows;
      join(op, kept, operand, is_transposed ? other : kept);
      tie(operand, is_transposed ? kept : other);
    };
    relate_operand(op.getLhs(), rows, op.getTransposeLhs());
    relate_operand(op.getRhs(), columns, op.getTransposeRhs());
  }

  void relate(ir::YieldOp op) {
    for (const auto [next, carried] :
         llvm::zip_equal(op.getValues(), op->getBlock()->getArguments())) {
      join_all(next, carried);
    }
  }

  /// The number of each value's first axis.
  llvm::MapVector<Value, unsigned> firsts_;
  unsigned count_ = 0;
  llvm::IntEqClasses sets_;
  llvm::SmallVector<unsigned> tied_;
};

}  // namespace

llvm::SmallVector<IndependentAxis, 2> find_independent_axes(ir::LoopOp loop) {
  AxisSets sets;
  for (mlir::Operation& op : *loop.getBody()) {
    if (!sets.add(&op)) return {};
  }
  return sets.independent_in(loop.getBody()->getArguments());
}

}  // namespace abele::passes
