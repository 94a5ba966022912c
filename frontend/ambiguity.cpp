#include "frontend/ambiguity.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "frontend/ir_state.h"
#include "ir/functionalise.h"
#include "llvm/ADT/BitVector.h"

namespace abele::detail {
namespace {

/// The partial order of a graph's ops. Its nodes are the ops, and joins that stand for everything
/// earlier in an ordered block, which keep the number of edges linear.
class Order {
 public:
  Order(const IrState& state, const GraphRow& graph) {
    for (const Index op : graph.ops) add_op(op, state.ops[op].block.get());
  }

  void add_flow(Index producer, Index consumer) { link(nodes_.at(producer), nodes_.at(consumer)); }

  /// A test for whether an op must run before or after `op`.
  auto ordered_with(Index op) const {
    llvm::BitVector related = reach(nodes_.at(op), before_);
    related |= reach(nodes_.at(op), after_);
    return [this, related](Index other) { return related[nodes_.at(other)]; };
  }

 private:
  using Edges = std::vector<llvm::SmallVector<unsigned, 2>>;

  /// How far an ordered block has got. Its steps are ops and inner blocks.
  struct Progress {
    const SequenceBlock* step = nullptr;
    llvm::SmallVector<unsigned> members;
    unsigned earlier_steps = 0;
  };

  unsigned add_node() {
    before_.emplace_back();
    after_.emplace_back();
    return before_.size() - 1;
  }

  void link(unsigned from, unsigned to) {
    after_[from].push_back(to);
    before_[to].push_back(from);
  }

  void add_op(Index op, const SequenceBlock* block) {
    const unsigned node = nodes_[op] = add_node();
    for (const SequenceBlock* step = nullptr; block != nullptr;
         step = std::exchange(block, block->parent.get())) {
      if (!block->ordered) continue;
      Progress& progress = progress_[block];
      if (step == nullptr || step != progress.step) {
        progress.step = step;
        progress.earlier_steps = add_node();
        for (const unsigned member : progress.members) link(member, progress.earlier_steps);
        progress.members.clear();
      }
      link(progress.earlier_steps, node);
      progress.members.push_back(node);
    }
  }

  static llvm::BitVector reach(unsigned start, const Edges& edges) {
    llvm::BitVector reached(edges.size());
    llvm::SmallVector<unsigned> pending{start};
    while (!pending.empty()) {
      const unsigned node = pending.pop_back_val();
      if (reached[node]) continue;
      reached.set(node);
      llvm::append_range(pending, edges[node]);
    }
    return reached;
  }

  llvm::DenseMap<Index, unsigned> nodes_;
  llvm::DenseMap<const SequenceBlock*, Progress> progress_;
  Edges before_;
  Edges after_;
};

/// Storage that a value may name: all of `root`, or at most what one slice of it takes.
struct Region {
  mlir::Value root;
  ir::SliceViewOp slice;

  bool operator==(const Region&) const = default;
};

/// The least and the greatest index that `slice` takes along `axis`.
std::pair<std::int64_t, std::int64_t> extent(ir::SliceViewOp slice, std::int64_t axis) {
  const std::int64_t first = slice.getStarts()[axis];
  const std::int64_t last = first + (ir::shape_of(slice)[axis] - 1) * slice.getSteps()[axis];
  return {std::min(first, last), std::max(first, last)};
}

bool may_overlap(ir::SliceViewOp lhs, ir::SliceViewOp rhs) {
  if (!lhs || !rhs || lhs.getSource() != rhs.getSource()) return true;
  return llvm::all_of(llvm::seq(ir::rank_of(lhs)), [&](std::int64_t axis) {
    const auto [lhs_low, lhs_high] = extent(lhs, axis);
    const auto [rhs_low, rhs_high] = extent(rhs, axis);
    return lhs_low <= rhs_high && rhs_low <= lhs_high;
  });
}

struct Use {
  Index op;
  mlir::Location location;
  ir::SliceViewOp slice;
  bool writes;
};

class GraphChecker {
 public:
  GraphChecker(const IrState& state, const GraphRow& graph, ir::WriteAnalysis& writes)
      : state_(state), graph_(graph), order_(state, graph) {
    for (mlir::Operation& part : ir::GraphOp(graph.op).getBlock()) visit(part, writes);
  }

  void check() const {
    for (const auto& [root, uses] : uses_) {
      for (const Use& write : uses) {
        if (write.writes) check(write, uses);
      }
    }
  }

 private:
  llvm::SmallVector<Region, 1> regions_of(mlir::Value value) const {
    const auto found = views_.find(value);
    return found != views_.end() ? found->second : llvm::SmallVector<Region, 1>{{.root = value}};
  }

  void add_view(mlir::Operation& view) {
    llvm::SmallVector<Region, 1> regions;
    for (const mlir::Value source : view.getOperands()) {
      for (Region region : regions_of(source)) {
        if (!region.slice) region.slice = mlir::dyn_cast<ir::SliceViewOp>(view);
        if (!llvm::is_contained(regions, region)) regions.push_back(region);
      }
    }
    views_[view.getResult(0)] = std::move(regions);
  }

  void visit(mlir::Operation& part, ir::WriteAnalysis& writes) {
    const bool is_view = mlir::isa<ir::ViewOp, ir::SliceViewOp, ir::ConcatViewOp>(part);
    if (is_view) add_view(part);
    const std::optional<Index> op = state_.op_of(&part);
    if (!op) return;
    const llvm::SmallVector<unsigned> written =
        mlir::isa<ir::AssignOp>(part) ? llvm::SmallVector<unsigned>{0} : writes.copied_back(&part);
    for (const auto [position, operand] : llvm::enumerate(part.getOperands())) {
      if (const auto producer = state_.op_of(operand.getDefiningOp())) {
        order_.add_flow(*producer, *op);
      }
      // Making a view touches no element.
      if (is_view) continue;
      for (const auto& [root, slice] : regions_of(operand)) {
        uses_[root].push_back({*op, part.getLoc(), slice, llvm::is_contained(written, position)});
      }
    }
  }

  void check(const Use& write, llvm::ArrayRef<Use> uses) const {
    const auto is_ordered = order_.ordered_with(write.op);
    for (const Use& use : uses) {
      if (is_ordered(use.op) || !may_overlap(write.slice, use.slice)) continue;
      throw CoreError(llvm::formatv(
          "Inplacing ambiguity detected. In graph '{0}', {1} writes storage that {2} also uses, "
          "and "
          "nothing orders the two. Use the result of the write, or put both in in_sequence().",
          graph_.name, title_of(write), title_of(use)));
    }
  }

  std::string title_of(const Use& use) const {
    const std::string& kind = state_.ops[use.op].kind;
    const auto line = mlir::dyn_cast<mlir::FileLineColLoc>(use.location);
    if (!line) return kind;
    return llvm::formatv("{0} ({1}:{2})", kind, line.getFilename().getValue(), line.getLine());
  }

  const IrState& state_;
  const GraphRow& graph_;
  Order order_;
  llvm::DenseMap<mlir::Value, llvm::SmallVector<Region, 1>> views_;
  llvm::MapVector<mlir::Value, llvm::SmallVector<Use>> uses_;
};

}  // namespace

void check_inplace_ambiguity(const Ir& ir) {
  const IrState& state = *ir.state();
  ir::WriteAnalysis writes(state.symbols());
  for (const GraphRow& graph : state.graphs) {
    if (!graph.discarded) GraphChecker(state, graph, writes).check();
  }
}

}  // namespace abele::detail
