// Graphs, and the order in which they call each other.

#include "ir/invocation.h"
#include "ir/ops.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/STLExtras.h"
#include "mlir/IR/Iterators.h"
#include "mlir/Interfaces/FunctionImplementation.h"

namespace abele::ir {
namespace {

/// The rules that span graphs: there is no recursion, and `pure` tells the truth.
mlir::LogicalResult verify_call_graph(mlir::ModuleOp module) {
  mlir::SymbolTable symbols(module);
  llvm::DenseMap<mlir::Operation*, bool> has_effects;
  for (GraphOp graph : callees_first(llvm::to_vector(module.getOps<GraphOp>()), symbols)) {
    bool effects = false;
    mlir::WalkResult walk = graph.walk([&](mlir::Operation* op) -> mlir::WalkResult {
      effects |= is_effect(op);
      for (mlir::StringAttr name : callees_of(op)) {
        auto callee = symbols.lookup<GraphOp>(name);
        if (!callee) continue;
        auto known = has_effects.find(callee);
        if (known == has_effects.end()) {
          return op->emitOpError() << "makes " << name << " call itself";
        }
        if (auto call = mlir::dyn_cast<CallOp>(op); call && call.getPure() && known->second) {
          return op->emitOpError() << "is marked pure, but " << name << " has effects";
        }
        effects |= known->second;
      }
      return mlir::success();
    });
    if (walk.wasInterrupted()) return mlir::failure();
    has_effects[graph] = effects;
  }
  return mlir::success();
}

bool is_first_graph(GraphOp graph) {
  mlir::Operation* op = graph->getPrevNode();
  while (op && !mlir::isa<GraphOp>(op)) op = op->getPrevNode();
  return op == nullptr;
}

template <typename Op>
mlir::LogicalResult verify_one_per_variable(GraphOp graph) {
  llvm::DenseSet<mlir::Attribute> seen;
  for (Op op : graph.getBlock().getOps<Op>()) {
    if (!graph.getProgram()) return op.emitOpError("is not allowed in a subgraph");
    if (!seen.insert(op.getVariableAttr()).second) {
      return op.emitOpError() << "is the program's second for " << op.getVariableAttr();
    }
  }
  return mlir::success();
}

mlir::LogicalResult verify_updates(GraphOp graph) {
  for (unsigned result : llvm::seq(graph.getNumResults())) {
    mlir::Attribute updates = graph.getResultAttr(result, kUpdatesAttr);
    if (!updates) continue;
    auto input = mlir::dyn_cast<mlir::IntegerAttr>(updates);
    if (!input || input.getValue().uge(graph.getNumArguments()) ||
        graph.getArgumentTypes()[input.getValue().getZExtValue()] !=
            graph.getResultTypes()[result]) {
      return graph.emitOpError() << "result " << result << " must update an input of its own type";
    }
  }
  return mlir::success();
}

}  // namespace

void GraphOp::build(mlir::OpBuilder& builder, mlir::OperationState& state, llvm::StringRef name) {
  auto& properties = state.getOrAddProperties<Properties>();
  properties.sym_name = builder.getStringAttr(name);
  properties.function_type = mlir::TypeAttr::get(builder.getFunctionType({}, {}));
  mlir::OpBuilder body(builder.getContext());
  body.createBlock(state.addRegion());
  ReturnOp::create(body, state.location, mlir::ValueRange());
}

mlir::ParseResult GraphOp::parse(mlir::OpAsmParser& parser, mlir::OperationState& result) {
  auto build_type = [](mlir::Builder& builder, llvm::ArrayRef<mlir::Type> inputs,
                       llvm::ArrayRef<mlir::Type> outputs,
                       mlir::function_interface_impl::VariadicFlag /*variadic*/,
                       std::string& /*error*/) { return builder.getFunctionType(inputs, outputs); };
  return mlir::function_interface_impl::parseFunctionOp(
      parser, result, /*allowVariadic=*/false, getFunctionTypeAttrName(result.name), build_type,
      getArgAttrsAttrName(result.name), getResAttrsAttrName(result.name));
}

void GraphOp::print(mlir::OpAsmPrinter& printer) {
  mlir::function_interface_impl::printFunctionOp(printer, *this, /*isVariadic=*/false,
                                                 getFunctionTypeAttrName(), getArgAttrsAttrName(),
                                                 getResAttrsAttrName());
}

mlir::LogicalResult GraphOp::verify() {
  if (!mlir::isa<ReturnOp>(getBlock().back())) return emitOpError("must end in a return");
  if (getProgram() && getNumArguments() + getNumResults() != 0) {
    return emitOpError("is a program, so it cannot have inputs or outputs");
  }
  if (failed(verify_one_per_variable<VariableRefOp>(*this)) ||
      failed(verify_one_per_variable<WriteOp>(*this)) || failed(verify_updates(*this))) {
    return mlir::failure();
  }
  // The builtin module has no hook for this, and a search from every graph would be quadratic.
  if (is_first_graph(*this)) return verify_call_graph((*this)->getParentOfType<mlir::ModuleOp>());
  return mlir::success();
}

ReturnOp GraphOp::getReturn() { return mlir::cast<ReturnOp>(getBlock().back()); }

mlir::BlockArgument GraphOp::appendInput(mlir::Type type, mlir::Location location) {
  unsigned position = getNumArguments();
  // This fails only for a function type that cannot grow.
  (void)insertArgument(position, type, /*argAttrs=*/{}, location);
  return getArgument(position);
}

void GraphOp::appendOutput(mlir::Value value) {
  (void)insertResult(getNumResults(), value.getType(), /*resultAttrs=*/{});
  getReturn().getValuesMutable().append(value);
}

mlir::LogicalResult ReturnOp::verify() {
  llvm::ArrayRef<mlir::Type> declared = (*this)->getParentOfType<GraphOp>().getResultTypes();
  if (llvm::equal(getOperandTypes(), declared)) return mlir::success();
  return emitOpError() << "gives (" << getOperandTypes() << "), but the graph declares ("
                       << declared << ")";
}

mlir::StringAttr callee_of(mlir::Operation* op) {
  mlir::FlatSymbolRefAttr callee;
  if (auto call = mlir::dyn_cast<CallOp>(op)) callee = call.getCalleeAttr();
  if (auto call = mlir::dyn_cast<ParallelCallOp>(op)) callee = call.getCalleeAttr();
  if (auto repeat = mlir::dyn_cast<RepeatOp>(op)) callee = repeat.getCalleeAttr();
  if (auto loop = mlir::dyn_cast<WhileOp>(op)) callee = loop.getCalleeAttr();
  return callee ? callee.getAttr() : nullptr;
}

llvm::SmallVector<mlir::StringAttr, 2> callees_of(mlir::Operation* op) {
  if (auto branch = mlir::dyn_cast<ConditionalOp>(op)) {
    return {branch.getThenCalleeAttr().getAttr(), branch.getElseCalleeAttr().getAttr()};
  }
  if (mlir::StringAttr callee = callee_of(op)) return {callee};
  return {};
}

llvm::SmallVector<GraphOp> callees_first(llvm::ArrayRef<GraphOp> roots,
                                         const mlir::SymbolTable& symbols) {
  struct Visit {
    GraphOp graph;
    bool callees_done = false;
  };
  llvm::SmallVector<Visit> stack;
  for (GraphOp root : llvm::reverse(roots)) stack.push_back({root});

  llvm::SmallVector<GraphOp> order;
  llvm::DenseSet<mlir::Operation*> entered;
  while (!stack.empty()) {
    auto [graph, callees_done] = stack.pop_back_val();
    if (callees_done) {
      order.push_back(graph);
    } else if (entered.insert(graph).second) {
      stack.push_back({graph, true});
      graph.walk<mlir::WalkOrder::PostOrder, mlir::ReverseIterator>([&](mlir::Operation* op) {
        auto names = callees_of(op);
        for (mlir::StringAttr name : llvm::reverse(names)) {
          if (auto callee = symbols.lookup<GraphOp>(name)) stack.push_back({callee});
        }
      });
    }
  }
  return order;
}

}  // namespace abele::ir
