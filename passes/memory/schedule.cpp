// Orders each block so that updates can run in place.
//
// Ops keep their order, except that the other readers of a value move ahead of the op that would
// like to overwrite it. Where dependencies forbid that, the planner keeps a copy instead. Each such
// refusal may walk part of the block again; all else is linear.

#include <vector>

#include "llvm/ADT/MapVector.h"
#include "passes/graph/dataflow.h"
#include "passes/memory/copies.h"
#include "passes/passes.h"

namespace abele::passes {
namespace {

/// For the result of an `if`, the value whose memory it would like to take.
using Replacements = llvm::DenseMap<mlir::Value, mlir::Value>;

class Scheduler {
 public:
  Scheduler(mlir::Block& block, const mlir::SymbolTable& symbols, Replacements& replacements)
      : block_(block), symbols_(symbols), replacements_(replacements) {}

  void run() {
    for (mlir::Operation& op : block_.without_terminator()) add(&op);
    wish_for_block_results();
    for (const auto& [storage, writer] : overwriters_) {
      for (const unsigned reader : readers_[storage]) {
        nodes_[writer].after.push_back({.earlier = reader, .is_wish = true});
      }
    }
    for (Node& node : nodes_) llvm::sort(node.after);
    for (const unsigned node : llvm::seq<unsigned>(nodes_.size())) place(node);
    // A write takes effect when the run ends, so it need hold nothing else back.
    for (ir::WriteOp write : writes_) write->moveBefore(block_.getTerminator());
  }

 private:
  struct Edge {
    unsigned earlier;
    /// It may be given up, unlike a dependency.
    bool is_wish = false;

    auto operator<=>(const Edge&) const = default;
  };

  struct Node {
    mlir::Operation* op;
    llvm::SmallVector<Edge> after;
    /// The edges before this one are met, or given up.
    unsigned next_edge = 0;
    bool is_waiting = false;
    bool is_placed = false;
  };

  /// The value that owns the memory of `value`.
  mlir::Value storage_of(mlir::Value value) const { return owners_.lookup_or(value, value); }

  std::optional<unsigned> producer_of(mlir::Value value) const {
    const auto found = numbers_.find(value.getDefiningOp());
    return found == numbers_.end() ? std::nullopt : std::optional(found->second);
  }

  void add(mlir::Operation* op) {
    if (auto write = mlir::dyn_cast<ir::WriteOp>(op)) {
      writes_.push_back(write);
      return;
    }
    const unsigned number = nodes_.size();
    numbers_[op] = number;
    Node& node = nodes_.emplace_back(op);

    if (auto reshape = mlir::dyn_cast<ir::ReshapeOp>(op)) {
      owners_.insert({reshape, storage_of(reshape.getInput())});
    } else if (auto read = mlir::dyn_cast<ir::ReadOp>(op)) {
      owners_[read] = variables_.try_emplace(read.getVariableAttr(), read).first->second;
    }
    for (const mlir::Value input : inputs_of(op)) {
      if (const auto producer = producer_of(input)) node.after.push_back({*producer});
      if (!mlir::isa<ir::ReshapeOp>(op)) readers_[storage_of(input)].push_back(number);
    }
    if (!mlir::isMemoryEffectFree(op)) {
      if (last_effect_) node.after.push_back({*last_effect_});
      last_effect_ = number;
    }
    for (const mlir::OpResult result : op->getResults()) {
      if (mlir::OpOperand* tied = tied_operand(result, symbols_)) {
        overwriters_[storage_of(tied->get())] = number;
      }
    }
  }

  void wish_for_block_results() {
    for (ir::WriteOp write : writes_) {
      if (const mlir::Value old = variables_.lookup(write.getVariableAttr())) {
        wish_to_replace(old, write.getValue());
      }
    }
    for (const auto [i, value] : llvm::enumerate(block_.getTerminator()->getOperands())) {
      if (const mlir::Value old = replaced_by_result(i)) wish_to_replace(old, value);
    }
  }

  /// The value whose memory a result of the block should take, or null.
  mlir::Value replaced_by_result(unsigned result) const {
    mlir::Operation* parent = block_.getParentOp();
    if (mlir::isa<ir::IfOp>(parent)) return replacements_.lookup(parent->getResult(result));
    auto graph = mlir::dyn_cast<ir::GraphOp>(parent);
    const auto input = graph ? updated_input(graph, result) : std::optional(result);
    return input ? block_.getArgument(*input) : mlir::Value();
  }

  /// Notes the first op that writes to the memory of `old`, if `value` is to end up there.
  void wish_to_replace(mlir::Value old, mlir::Value value) {
    value = storage_of(value);
    while (value != old) {
      const auto producer = producer_of(value);
      if (!producer) return;
      mlir::OpOperand* tied = tied_operand(mlir::cast<mlir::OpResult>(value), symbols_);
      overwriters_[old] = *producer;
      if (value.getDefiningOp<ir::IfOp>()) replacements_[value] = old;
      if (tied == nullptr) return;
      value = storage_of(tied->get());
    }
  }

  /// Moves `root` to the end of the block, after all that it waits for.
  void place(unsigned root) {
    if (!nodes_[root].is_placed) wait(root);
    while (!waiting_.empty()) {
      Node& node = nodes_[waiting_.back()];
      if (node.next_edge == node.after.size()) {
        node.op->moveBefore(block_.getTerminator());
        node.is_placed = true;
        stop_waiting();
        continue;
      }
      const unsigned earlier = node.after[node.next_edge].earlier;
      if (nodes_[earlier].is_placed) {
        ++node.next_edge;
      } else if (nodes_[earlier].is_waiting) {
        give_up_latest_wish();
      } else {
        wait(earlier);
      }
    }
  }

  /// Breaks a cycle of waiting ops. Dependencies alone form none, so it has a wish in it.
  void give_up_latest_wish() {
    while (true) {
      Node& node = nodes_[waiting_.back()];
      if (node.after[node.next_edge].is_wish) {
        ++node.next_edge;
        return;
      }
      stop_waiting();
    }
  }

  void wait(unsigned node) {
    nodes_[node].is_waiting = true;
    waiting_.push_back(node);
  }

  void stop_waiting() { nodes_[waiting_.pop_back_val()].is_waiting = false; }

  mlir::Block& block_;
  const mlir::SymbolTable& symbols_;
  Replacements& replacements_;

  /// In the block's old order.
  std::vector<Node> nodes_;
  llvm::DenseMap<mlir::Operation*, unsigned> numbers_;
  llvm::SmallVector<ir::WriteOp> writes_;
  std::optional<unsigned> last_effect_;

  llvm::DenseMap<mlir::Value, mlir::Value> owners_;
  /// The first read of each variable.
  llvm::DenseMap<mlir::Attribute, mlir::Value> variables_;
  llvm::DenseMap<mlir::Value, llvm::SmallVector<unsigned>> readers_;
  /// Only one op can have a value's memory.
  llvm::MapVector<mlir::Value, unsigned> overwriters_;

  /// Each waits for the next.
  llvm::SmallVector<unsigned> waiting_;
};

struct SchedulePass : mlir::PassWrapper<SchedulePass, mlir::OperationPass<mlir::ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(SchedulePass)

  llvm::StringRef getArgument() const override { return "abele-schedule"; }
  llvm::StringRef getDescription() const override {
    return "Order ops so that updates can run in place";
  }
  void runOnOperation() override {
    const mlir::SymbolTable symbols(getOperation());
    Replacements replacements;
    // Outer blocks come first, to tell the branches in them what their results replace.
    getOperation().walk<mlir::WalkOrder::PreOrder>([&](mlir::Block* block) {
      if (mlir::isa<ir::GraphOp, ir::LoopOp, ir::IfOp>(block->getParentOp())) {
        Scheduler(*block, symbols, replacements).run();
      }
    });
  }
};

}  // namespace

std::unique_ptr<mlir::Pass> create_schedule_pass() { return std::make_unique<SchedulePass>(); }

}  // namespace abele::passes
