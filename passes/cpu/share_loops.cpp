// Spreads over threads a loop whose kernels are each too small for that.
//
// If an axis is independent, the loop is cut along it into *shares*. Each makes all the trips by
// itself, so threads meet once, and not after each kernel.

#include "ir/builder.h"
#include "llvm/ADT/SetVector.h"
#include "mlir/IR/IRMapping.h"
#include "passes/cpu/kernel.h"
#include "passes/cpu/tiling.h"
#include "passes/fusion/source.h"
#include "passes/graph/dataflow.h"
#include "passes/graph/independent_axes.h"
#include "passes/passes.h"

namespace abele::passes {
namespace {

using mlir::Value;

/// Work is estimated for vectors of one width, so that all targets cut a loop alike.
constexpr int64_t kLanes = 16;
/// To load or store a vector of a tensor.
constexpr int64_t kTransferCost = 4;
/// A kernel that repays more threads than this is spread by itself, and its weights with it.
constexpr int64_t kMaxKernelThreads = 2;
/// At most this part of the work may be repeated by each share, or go into cutting tensors up.
constexpr int64_t kOverheadDivisor = 4;
constexpr int64_t kMaxShares = 16;
/// Cutting a tensor may take a copy of it, and joining another.
constexpr int64_t kMaxCutBytes = 16 << 20;
/// A share should fill the rows of a matmul's tile, but half of them still beat an idle core.
constexpr int64_t kRowsPerShare = 8;
/// Along a last axis, it should fill a few vectors.
constexpr int64_t kColumnsPerShare = 4 * kLanes;

int64_t vectors_in(Value value) { return llvm::divideCeilSigned(ir::count_of(value), kLanes); }

/// A value that has an element for each point that `op` visits.
Value points_of(mlir::Operation* op) {
  return mlir::isa<ir::DotOp>(op) ? op->getResult(0) : op->getOperands().back();
}

/// Roughly the instructions that `op` takes in one trip.
int64_t work_of(mlir::Operation* op) {
  if (auto dot = mlir::dyn_cast<ir::DotOp>(op)) return cpu::work_of(dot, kLanes);
  return vectors_in(points_of(op)) * codegen::cost_of(op);
}

/// How many shares to make along `axis`, or 1 if none would pay.
int64_t count_shares(ir::LoopOp loop, const IndependentAxis& axis) {
  double shared = 0;
  double along_vectors = 0;
  double overhead = 0;
  for (mlir::Operation& op : loop.getBody()->without_terminator()) {
    if (is_free(&op)) continue;
    if (cpu::threads_worth(work_of(&op)) > kMaxKernelThreads) return 1;
    const double work = static_cast<double>(work_of(&op)) * static_cast<double>(loop.getCount());
    const int64_t position = axis.positions.lookup_or(points_of(&op), -1);
    (position < 0 ? overhead : shared) += work;
    if (position >= 0 && position == ir::rank_of(points_of(&op)) - 1) along_vectors += work;
  }
  for (const Value value : llvm::make_first_range(axis.positions)) {
    mlir::Operation* producer = value.getDefiningOp();
    if (producer != nullptr && producer->getParentOp() == loop) continue;
    if (ir::bytes_of(value) > kMaxCutBytes) return 1;
    overhead += static_cast<double>(2 * kTransferCost * vectors_in(value));
  }
  if (overhead * kOverheadDivisor > shared || shared < 2 * cpu::kInstructionsPerThread) return 1;

  const int64_t wanted = 2 * along_vectors > shared ? kColumnsPerShare : kRowsPerShare;
  if (axis.size < wanted) return 1;
  // Cores come in even numbers.
  return std::clamp<int64_t>(axis.size / wanted / 2 * 2, 2, kMaxShares);
}

class LoopCutter {
 public:
  LoopCutter(ir::LoopOp loop, const IndependentAxis& axis, int64_t shares)
      : loop_(loop),
        axis_(axis),
        shares_(shares),
        length_(llvm::divideCeilSigned(axis.size, shares)),
        b_(loop.getLoc(), loop) {}

  void run(mlir::SymbolTable& symbols) {
    auto parent = loop_->getParentOfType<ir::GraphOp>();
    mlir::OpBuilder outside(loop_.getContext());
    graph_ = ir::GraphOp::create(outside, loop_.getLoc(), (parent.getSymName() + "_share").str());
    symbols.insert(graph_);
    share_ = mlir::cast<ir::LoopOp>(mlir::OpBuilder(graph_.getReturn()).clone(*loop_, copies_));

    pass_inputs(/*cut=*/true);
    const auto split = std::ssize(inputs_);
    pass_inputs(/*cut=*/false);
    narrow_types();

    llvm::SmallVector<mlir::OpResult> used;
    llvm::SmallVector<mlir::Type> types;
    for (const auto [result, part] : llvm::zip_equal(loop_.getResults(), share_.getResults())) {
      if (result.use_empty()) continue;
      graph_.appendOutput(part);
      used.push_back(result);
      llvm::SmallVector<int64_t> shape{shares_};
      llvm::append_range(shape, ir::shape_of(part));
      types.push_back(ir::type_of(part).clone(shape));
    }
    auto call = ir::ParallelCallOp::create(b_, types, graph_.getSymName(), shares_, inputs_, split);
    for (auto [result, parts] : llvm::zip_equal(used, call.getResults())) {
      result.replaceAllUsesWith(joined(parts, carried(result.getResultNumber())));
    }
    loop_.erase();
  }

 private:
  Value carried(unsigned number) { return loop_.getBody()->getArgument(number); }

  /// Passes the values that have the axis, or those that lack it.
  void pass_inputs(bool cut) {
    const auto pass = [&](Value value, Value role) {
      inputs_.push_back(cut ? parted(value, axis_.positions.at(role)) : value);
      return graph_.appendInput(type_in_share(role), value.getLoc());
    };
    for (mlir::OpOperand& initial : loop_->getOpOperands()) {
      const Value role = carried(initial.getOperandNumber());
      if (axis_.positions.contains(role) != cut) continue;
      share_->setOperand(initial.getOperandNumber(), pass(initial.get(), role));
    }
    const llvm::SmallVector<Value> used = inputs_of(loop_);
    const llvm::SetVector<Value> captured(used.begin() + loop_->getNumOperands(), used.end());
    for (Value value : captured) {
      if (axis_.positions.contains(value) != cut) continue;
      value.replaceUsesWithIf(pass(value, value), [&](mlir::OpOperand& use) {
        return use.getOwner()->getBlock() == share_.getBody();
      });
    }
  }

  ir::TensorType type_in_share(Value value) const {
    llvm::SmallVector<int64_t> shape(ir::shape_of(value));
    if (axis_.positions.contains(value)) shape[axis_.positions.at(value)] = length_;
    return ir::type_of(value).clone(shape);
  }

  void narrow_types() {
    for (const Value value : llvm::make_first_range(axis_.positions)) {
      if (Value copy = copies_.lookupOrNull(value)) copy.setType(type_in_share(value));
    }
    for (auto [result, argument] :
         llvm::zip_equal(share_.getResults(), share_.getBody()->getArguments())) {
      result.setType(argument.getType());
    }
  }

  /// Moves the axis at `position` to the front.
  static llvm::SmallVector<int64_t> to_front(int64_t position, int64_t rank) {
    llvm::SmallVector<int64_t> order{position};
    llvm::append_range(order, ir::other_axes(position, rank));
    return order;
  }

  /// The shares of `value`, along a new first axis. Its last index fills any room that is left.
  Value parted(Value value, int64_t position) {
    if (shares_ * length_ != axis_.size) {
      const ir::Term indices = b_.iota(shares_ * length_, 0, b_.getI64Type());
      const Value last = b_.constant_like(indices, static_cast<double>(axis_.size - 1));
      value = b_.take(value, b_.make<ir::MinOp>(indices, last), position);
    }
    llvm::SmallVector<int64_t> shape(ir::shape_of(value));
    shape[position] = length_;
    shape.insert(shape.begin() + position, shares_);
    return b_.transpose(b_.reshape(value, shape), to_front(position, std::ssize(shape)));
  }

  /// The whole of which `parts` are the shares. If it lacks the axis, they are all equal.
  Value joined(Value parts, Value like) {
    llvm::SmallVector<int64_t> shape(ir::shape_of(like));
    if (!axis_.positions.contains(like)) return b_.reshape(b_.slice_axis(parts, 0, 0, 1), shape);
    const int64_t position = axis_.positions.at(like);
    shape[position] = shares_ * length_;
    const Value ordered = b_.transpose(parts, ir::inverse(to_front(position, ir::rank_of(parts))));
    return b_.slice_axis(b_.reshape(ordered, shape), position, 0, axis_.size);
  }

  ir::LoopOp loop_;
  const IndependentAxis& axis_;
  int64_t shares_;
  /// Of the axis, in a share.
  int64_t length_;
  ir::Builder b_;
  ir::GraphOp graph_;
  /// The copy of the loop in that graph.
  ir::LoopOp share_;
  mlir::IRMapping copies_;
  llvm::SmallVector<Value> inputs_;
};

struct ShareLoopsPass : mlir::PassWrapper<ShareLoopsPass, mlir::OperationPass<mlir::ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ShareLoopsPass)

  llvm::StringRef getArgument() const override { return "abele-share-loops"; }
  llvm::StringRef getDescription() const override {
    return "Cut loops of small kernels into shares that threads run apart";
  }

  void runOnOperation() override {
    llvm::SmallVector<ir::LoopOp> loops;
    getOperation().walk([&](ir::LoopOp loop) {
      if (!loop.getGuarded()) loops.push_back(loop);
    });
    mlir::SymbolTable symbols(getOperation());
    for (ir::LoopOp loop : loops) {
      // From outside, a constant can be cut like any other value.
      for (auto read : llvm::make_early_inc_range(loop.getOps<ir::ReadOp>()))
        read->moveBefore(loop);
      for (const IndependentAxis& axis : find_independent_axes(loop)) {
        const int64_t shares = count_shares(loop, axis);
        if (shares == 1) continue;
        LoopCutter(loop, axis, shares).run(symbols);
        break;
      }
    }
  }
};

}  // namespace

std::unique_ptr<mlir::Pass> create_share_loops_pass() { return std::make_unique<ShareLoopsPass>(); }

}  // namespace abele::passes
