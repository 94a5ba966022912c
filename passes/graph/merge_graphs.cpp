// Lets one graph stand for all that equal it, so that equal layers are compiled once.
//
// Ops must come from the same lines too, or errors and profiles would name the wrong ones. The
// constants that graphs read may differ: those become arguments.

#include <algorithm>
#include <unordered_map>

#include "ir/out_of_line.h"
#include "mlir/IR/IRMapping.h"
#include "passes/graph/dataflow.h"
#include "passes/passes.h"

namespace abele::passes {
namespace {

using Equivalence = mlir::OperationEquivalence;
using Graphs = llvm::SmallVector<ir::GraphOp, 1>;

/// The graphs that may be merged. Each level calls only into those before it.
llvm::SmallVector<Graphs> levels_of(mlir::ModuleOp module, const mlir::SymbolTable& symbols) {
  llvm::SmallVector<Graphs> levels;
  llvm::DenseMap<mlir::StringAttr, std::size_t> heights;
  for (ir::GraphOp graph : ir::callees_first(programs_of(module), symbols)) {
    std::size_t height = 0;
    graph.walk(
        [&](ir::CallOp call) { height = std::max(height, heights.at(ir::callee_of(call)) + 1); });
    heights[graph.getSymNameAttr()] = height;
    if (levels.size() <= height) levels.resize(height + 1);
    if (!graph.getProgramAttr() && !graph->hasAttr(ir::kOutOfLineAttr))
      levels[height].push_back(graph);
  }
  return levels;
}

std::size_t hash_of(ir::GraphOp graph) {
  llvm::hash_code hash = mlir::hash_value(graph.getFunctionType());
  graph.getBlock().walk([&](mlir::Operation* op) {
    if (mlir::isa<ir::ReadOp>(op)) return;
    hash = llvm::hash_combine(
        hash, Equivalence::computeHash(op, Equivalence::ignoreHashValue,
                                       Equivalence::ignoreHashValue, Equivalence::IgnoreLocations));
  });
  return hash;
}

mlir::NamedAttrList without_name(ir::GraphOp graph) {
  mlir::NamedAttrList attributes(graph->getAttrDictionary());
  attributes.erase(graph.getSymNameAttrName());
  return attributes;
}

class Merger {
 public:
  explicit Merger(mlir::ModuleOp module)
      : module_(module), symbols_(module), call_sites_(find_call_sites(module)) {}

  void run() {
    for (const Graphs& level : levels_of(module_, symbols_)) {
      for (const Graphs& twins : sets_of_equals(level)) merge(twins);
    }
    erase_dead_graphs(module_);
  }

 private:
  bool reads_constant(mlir::Operation& op) const {
    auto read = mlir::dyn_cast<ir::ReadOp>(op);
    return read && symbols_.lookup<ir::VariableOp>(read.getVariable()).getConstant();
  }

  bool are_equal(ir::GraphOp first, ir::GraphOp second) const {
    if (without_name(first) != without_name(second)) return false;
    mlir::IRMapping twins;
    twins.map(first.getArguments(), second.getArguments());
    const auto check = [&](mlir::Value a, mlir::Value b) {
      return mlir::success(twins.lookupOrNull(a) == b);
    };
    const auto mark = [&](mlir::Value a, mlir::Value b) { twins.map(a, b); };
    return llvm::equal(first.getBlock(), second.getBlock(), [&](auto& a, auto& b) {
      if (reads_constant(a) && reads_constant(b)) {
        mark(a.getResult(0), b.getResult(0));
        return a.getResult(0).getType() == b.getResult(0).getType();
      }
      // A return has the line of whichever call traced the graph.
      const auto flags =
          mlir::isa<ir::ReturnOp>(a) ? Equivalence::IgnoreLocations : Equivalence::None;
      return Equivalence::isEquivalentTo(&a, &b, check, mark, flags);
    });
  }

  llvm::SmallVector<Graphs> sets_of_equals(const Graphs& graphs) const {
    llvm::SmallVector<Graphs> sets;
    std::unordered_map<std::size_t, llvm::SmallVector<std::size_t>> by_hash;
    for (ir::GraphOp graph : graphs) {
      auto& alike = by_hash[hash_of(graph)];
      const auto* found = llvm::find_if(
          alike, [&](std::size_t set) { return are_equal(sets[set].front(), graph); });
      if (found == alike.end()) {
        found = &alike.emplace_back(sets.size());
        sets.emplace_back();
      }
      sets[*found].push_back(graph);
    }
    return sets;
  }

  llvm::SmallVector<mlir::Operation*> constants_in(ir::GraphOp graph) const {
    llvm::SmallVector<mlir::Operation*> reads;
    for (mlir::Operation& op : graph.getBlock()) {
      if (reads_constant(op)) reads.push_back(&op);
    }
    return reads;
  }

  /// All constants are passed. Pruning puts back those on which the calls agree.
  void merge(const Graphs& twins) const {
    if (twins.size() == 1) return;
    ir::GraphOp kept = twins.front();
    for (ir::GraphOp graph : twins) {
      const auto reads = constants_in(graph);
      for (ir::CallOp call : call_sites_.lookup(graph.getSymNameAttr())) {
        mlir::OpBuilder builder(call);
        for (mlir::Operation* read : reads)
          call.getInputsMutable().append(builder.clone(*read)->getResult(0));
        call.setCallee(kept.getSymName());
      }
    }
    for (mlir::Operation* read : constants_in(kept)) {
      mlir::Value value = read->getResult(0);
      value.replaceAllUsesWith(kept.appendInput(value.getType(), read->getLoc()));
      read->erase();
    }
  }

  mlir::ModuleOp module_;
  mlir::SymbolTable symbols_;
  CallSites call_sites_;
};

struct MergeGraphsPass : mlir::PassWrapper<MergeGraphsPass, mlir::OperationPass<mlir::ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(MergeGraphsPass)

  llvm::StringRef getArgument() const override { return "abele-merge-graphs"; }
  llvm::StringRef getDescription() const override { return "Keep one of each set of equal graphs"; }
  void runOnOperation() override { Merger(getOperation()).run(); }
};

}  // namespace

std::unique_ptr<mlir::Pass> create_merge_graphs_pass() {
  return std::make_unique<MergeGraphsPass>();
}

}  // namespace abele::passes
