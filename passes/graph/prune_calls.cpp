// Narrows the interfaces of the graphs that stay out of line. Whatever crosses a call must lie in
// memory, so each argument or result removed may save a buffer and a kernel.

#include "llvm/ADT/BitVector.h"
#include "passes/graph/dataflow.h"
#include "passes/passes.h"

namespace abele::passes {
namespace {

/// Dropping an argument can leave a result of an earlier call unused, which takes another round.
/// Rounds are limited to keep the time linear; what they miss costs only speed.
constexpr int kMaxRounds = 8;

/// Edits a graph together with all its calls. Each method says whether it changed anything.
class Interface {
 public:
  Interface(ir::GraphOp graph, llvm::MutableArrayRef<ir::CallOp> calls)
      : graph_(graph), calls_(calls) {}

  /// Lets callers use their own input in place of a result that merely returns it.
  bool forward_returned_inputs() {
    bool changed = false;
    for (auto [i, value] : llvm::enumerate(graph_.getReturn().getValues())) {
      auto input = mlir::dyn_cast<mlir::BlockArgument>(value);
      if (!input) continue;
      for (ir::CallOp call : calls_) {
        changed |= !call.getResult(i).use_empty();
        call.getResult(i).replaceAllUsesWith(call.getOperand(input.getArgNumber()));
      }
    }
    return changed;
  }

  /// Lets the graph make for itself each constant that all calls pass.
  bool absorb_constants(const mlir::SymbolTable& symbols) {
    bool changed = false;
    auto builder = mlir::OpBuilder::atBlockBegin(&graph_.getBlock());
    for (mlir::BlockArgument input : graph_.getArguments()) {
      if (input.use_empty()) continue;
      if (mlir::Operation* constant = common_constant(input.getArgNumber(), symbols)) {
        input.replaceAllUsesWith(builder.clone(*constant)->getResult(0));
        changed = true;
      }
    }
    return changed;
  }

  bool drop_unused_results() {
    llvm::BitVector unused(graph_.getNumResults());
    for (unsigned i = 0; i < unused.size(); ++i) {
      unused[i] = llvm::all_of(calls_, [&](auto call) { return call.getResult(i).use_empty(); });
    }
    if (unused.none()) return false;

    graph_.getReturn()->eraseOperands(unused);
    (void)graph_.eraseResults(unused);
    for (ir::CallOp& call : calls_) {
      mlir::OpBuilder builder(call);
      auto narrow = ir::CallOp::create(builder, call.getLoc(), graph_.getResultTypes(),
                                       call.getInputs(), call->getAttrs());
      replace_with_narrower(std::exchange(call, narrow), narrow, unused);
    }
    return true;
  }

  bool drop_unused_inputs() {
    llvm::BitVector unused;
    for (mlir::Value input : graph_.getArguments()) unused.push_back(input.use_empty());
    if (unused.none()) return false;

    renumber_updates(unused);
    (void)graph_.eraseArguments(unused);
    for (ir::CallOp call : calls_) call->eraseOperands(unused);
    return true;
  }

 private:
  mlir::Operation* common_constant(unsigned input, const mlir::SymbolTable& symbols) {
    mlir::Operation* first = calls_.front().getOperand(input).getDefiningOp();
    auto read = mlir::dyn_cast_or_null<ir::ReadOp>(first);
    const bool is_constant = read ? symbols.lookup<ir::VariableOp>(read.getVariable()).getConstant()
                                  : mlir::isa_and_nonnull<ir::ConstantOp>(first);
    const auto passes_it = [&](ir::CallOp call) {
      mlir::Operation* op = call.getOperand(input).getDefiningOp();
      return op != nullptr && mlir::OperationEquivalence::isEquivalentTo(
                                  first, op, mlir::OperationEquivalence::IgnoreLocations);
    };
    return is_constant && llvm::all_of(calls_, passes_it) ? first : nullptr;
  }

  /// A result that updated a dropped input becomes an ordinary one.
  void renumber_updates(const llvm::BitVector& dropped) {
    llvm::SmallVector<int64_t> new_number;
    for (int64_t kept = 0; const unsigned i : llvm::seq(dropped.size())) {
      new_number.push_back(dropped[i] ? -1 : kept++);
    }
    mlir::Builder builder(graph_);
    llvm::SmallVector<mlir::DictionaryAttr> attributes;
    for (const unsigned i : llvm::seq(graph_.getNumResults())) {
      mlir::NamedAttrList list(graph_.getResultAttrs(i));
      if (const auto input = updated_input(graph_, i)) {
        list.erase(ir::kUpdatesAttr);
        if (!dropped[*input]) {
          list.append(ir::kUpdatesAttr, builder.getI64IntegerAttr(new_number[*input]));
        }
      }
      attributes.push_back(list.getDictionary(graph_.getContext()));
    }
    graph_.setAllResultAttrs(attributes);
  }

  ir::GraphOp graph_;
  llvm::MutableArrayRef<ir::CallOp> calls_;
};

/// Dead ops are erased only between rounds, so that the lists of calls stay valid.
bool prune_once(mlir::ModuleOp module) {
  for (auto graph : module.getOps<ir::GraphOp>()) erase_dead_ops(graph.getBlock());
  erase_dead_graphs(module);

  const mlir::SymbolTable symbols(module);
  CallSites call_sites = find_call_sites(module);
  llvm::SmallVector<Interface> interfaces;
  for (ir::GraphOp graph : ir::callees_first(programs_of(module), symbols)) {
    const auto calls = call_sites.find(graph.getSymNameAttr());
    if (calls != call_sites.end()) interfaces.emplace_back(graph, calls->second);
  }

  // Each fact crosses all levels of nesting in one round, by moving in its own direction.
  bool changed = false;
  for (Interface& interface : interfaces) changed |= interface.forward_returned_inputs();
  for (Interface& interface : llvm::reverse(interfaces)) {
    changed |= interface.absorb_constants(symbols);
    changed |= interface.drop_unused_results();
  }
  for (Interface& interface : interfaces) changed |= interface.drop_unused_inputs();
  return changed;
}

struct PruneCallsPass : mlir::PassWrapper<PruneCallsPass, mlir::OperationPass<mlir::ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(PruneCallsPass)

  llvm::StringRef getArgument() const override { return "abele-prune-calls"; }
  llvm::StringRef getDescription() const override {
    return "Remove the arguments and results that calls do not need";
  }
  void runOnOperation() override {
    for (int round = 0; round < kMaxRounds; ++round) {
      if (!prune_once(getOperation())) break;
    }
  }
};

}  // namespace

std::unique_ptr<mlir::Pass> create_prune_calls_pass() { return std::make_unique<PruneCallsPass>(); }

}  // namespace abele::passes
