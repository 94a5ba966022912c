#include "ir/functionalise.h"

#include "ir/builder.h"
#include "ir/contents.h"
#include "ir/invocation.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/TypeSwitch.h"

namespace abele::ir {
namespace {

using Values = Contents::Values;

/// Replays a graph as built, op by op, into a new graph.
class Functionaliser {
 public:
  Functionaliser(GraphOp source, WriteAnalysis& writes)
      : source_(source), writes_(writes), b_(source.getLoc(), source.getContext()), contents_(b_) {}

  FunctionalGraph run() && {
    result_.graph = source_.cloneWithoutRegions();
    mlir::Block* body = b_.createBlock(&result_.graph->getRegion());
    for (mlir::BlockArgument input : source_.getArguments()) {
      define(input, body->addArgument(input.getType(), input.getLoc()));
    }
    for (mlir::Operation& op : source_.getBlock()) {
      b_.setLoc(op.getLoc());
      llvm::TypeSwitch<mlir::Operation*>(&op)
          .Case<ViewOp, SliceViewOp, ConcatViewOp>([&](auto view) { contents_.add_view(view); })
          .Case<VariableRefOp, AssignOp, CallOp, RepeatOp, WhileOp, ConditionalOp, ReturnOp>(
              [&](auto specific) { replay(specific); })
          .Default([&](mlir::Operation* other) { replay_unchanged(other); });
    }
    return std::move(result_);
  }

 private:
  /// Gives new storage its first value.
  void define(mlir::ValueRange tensors, mlir::ValueRange values) {
    for (auto [tensor, value] : llvm::zip_first(tensors, values)) {
      contents_.add_storage(tensor, value);
      result_.origins[value] = {tensor, tensor.getDefiningOp()};
    }
  }

  void replay_unchanged(mlir::Operation* op) {
    Values operands = contents_.read(op->getOperands());
    mlir::Operation* copy = b_.clone(*op);
    copy->setOperands(operands);
    define(op->getResults(), copy->getResults());
  }

  void replay(VariableRefOp ref) {
    define(ref.getResult(), b_.make<ReadOp>(ref.getType(), ref.getVariableAttr()));
  }

  void replay(AssignOp assign) {
    contents_.write(assign.getTarget(), contents_.read(assign.getValue()));
  }

  void replay(CallOp call) {
    Invocation invocation = invocations_of(call).front();
    CallOp functional = call_once(invocation, contents_.read(call.getInputs()));
    define(call.getResults(), functional.getResults());
    for (auto [tensor, value] : copy_back(invocation, functional)) {
      result_.origins[value] = {tensor, call};
    }
  }

  void replay(RepeatOp repeat) { replay_trips(repeat, repeat.getCountAttr().getInt()); }
  void replay(WhileOp loop) { replay_trips(loop, 0).setGuarded(true); }

  // The loop carries the op's own values, and then what the trips write.
  LoopOp replay_trips(mlir::Operation* op, int64_t count) {
    Invocation invocation = invocations_of(op).front();
    size_t carried = op->getNumResults();
    Values initial = contents_.read(op->getOperands());
    initial.truncate(carried);
    Values written = enter_regions(op);
    initial.append(contents_.read(written));

    auto loop = LoopOp::create(b_, count, initial);
    b_.setInsertionPointToStart(loop.getBody());
    mlir::ValueRange arguments = loop.getBody()->getArguments();
    contents_.write(written, arguments.drop_front(carried));
    Values inputs(arguments.take_front(carried));
    inputs.append(contents_.read(op->getOperands().drop_front(carried)));
    fill_region(invocation, inputs, written);
    leave_regions(op, loop, written);
    return loop;
  }

  void replay(ConditionalOp op) {
    Values operands = contents_.read(op->getOperands());
    Values written = enter_regions(op);
    Values before = contents_.read(written);
    llvm::SmallVector<mlir::Type> types(op.getResultTypes());
    llvm::append_range(types, mlir::ValueRange(written).getTypes());

    auto branch = IfOp::create(b_, types, operands.front());
    for (auto [region, invocation] : llvm::zip_equal(branch->getRegions(), invocations_of(op))) {
      b_.createBlock(&region);
      contents_.write(written, before);
      fill_region(invocation, invocation.inputs_among(llvm::ArrayRef(operands)), written);
    }
    leave_regions(op, branch, written);
  }

  /// The tensors that stand for all that `op` may write. Its operands must have been read, which
  /// keeps the views of unwritten storage out of the regions.
  Values enter_regions(mlir::Operation* op) {
    auto targets = llvm::map_to_vector(writes_.copied_back(op),
                                       [&](unsigned operand) { return op->getOperand(operand); });
    return contents_.isolate(targets, op->getOperands());
  }

  void fill_region(const Invocation& invocation, mlir::ValueRange inputs, const Values& written) {
    CallOp call = call_once(invocation, inputs);
    copy_back(invocation, call);
    Values yielded;
    for (int64_t output : invocation.outputs) yielded.push_back(call.getResult(output));
    yielded.append(contents_.read(written));
    YieldOp::create(b_, yielded);
  }

  void leave_regions(mlir::Operation* op, mlir::Operation* functional, const Values& written) {
    b_.setInsertionPointAfter(functional);
    define(op->getResults(), functional->getResults());
    mlir::ValueRange updates = functional->getResults().take_back(written.size());
    contents_.rejoin(written, updates);
    for (auto [tensor, value] : llvm::zip_equal(written, updates)) {
      result_.origins[value] = {tensor, op};
    }
  }

  void replay(ReturnOp terminator) {
    for (auto ref : source_.getOps<VariableRefOp>()) {
      if (mlir::LocationAttr location = contents_.last_write(ref)) {
        WriteOp::create(b_, location, ref.getVariableAttr(), contents_.read(ref.getResult()));
      }
    }
    Values results = contents_.read(terminator.getValues());
    llvm::SmallVector<mlir::DictionaryAttr> notes(results.size(), b_.getDictionaryAttr({}));
    for (unsigned input : writes_.written_inputs(source_)) {
      results.push_back(contents_.read(source_.getArgument(input)));
      notes.push_back(
          b_.getDictionaryAttr(b_.getNamedAttr(kUpdatesAttr, b_.getI64IntegerAttr(input))));
    }
    auto functional = ReturnOp::create(b_, results);
    result_.graph->setFunctionType(
        b_.getFunctionType(source_.getArgumentTypes(), functional.getOperandTypes()));
    result_.graph->setAllResultAttrs(notes);
  }

  GraphOp callee(const Invocation& invocation) const {
    return writes_.symbols().lookup<GraphOp>(invocation.callee);
  }

  /// Calls the functional form of the graph that is invoked.
  CallOp call_once(const Invocation& invocation, mlir::ValueRange inputs) {
    GraphOp graph = callee(invocation);
    llvm::SmallVector<mlir::Type> types(graph.getResultTypes());
    for (unsigned input : writes_.written_inputs(graph)) types.push_back(inputs[input].getType());
    auto functional = CallOp::create(b_, types, mlir::SymbolRefAttr::get(graph), inputs);
    functional.setPure(!writes_.has_effects(graph));
    functional->setDiscardableAttrs(invocation.op->getDiscardableAttrDictionary());
    return functional;
  }

  /// Writes the updates among the results of `functional` to the caller's tensors, and lists them.
  llvm::SmallVector<std::pair<mlir::Value, mlir::Value>> copy_back(const Invocation& invocation,
                                                                   CallOp functional) {
    llvm::SmallVector<unsigned> written = writes_.written_inputs(callee(invocation));
    mlir::ValueRange updates = functional.getResults().take_back(written.size());
    llvm::SmallVector<std::pair<mlir::Value, mlir::Value>> copies;
    for (int64_t input : invocation.by_reference) {
      auto* found = llvm::lower_bound(written, input);
      if (found == written.end() || *found != input) continue;
      auto [tensor, update] =
          copies.emplace_back(invocation.op->getOperand(invocation.first_input + input),
                              updates[found - written.begin()]);
      contents_.write(tensor, update);
    }
    return copies;
  }

  GraphOp source_;
  WriteAnalysis& writes_;
  Builder b_;
  Contents contents_;
  FunctionalGraph result_;
};

}  // namespace

FunctionalGraph functionalise(GraphOp graph, WriteAnalysis& writes) {
  return Functionaliser(graph, writes).run();
}

void functionalise(mlir::ModuleOp module) {
  if (module->hasAttr(kFunctionalAttr)) return;
  mlir::SymbolTable symbols(module);
  WriteAnalysis writes(symbols);
  auto graphs = llvm::to_vector(module.getOps<GraphOp>());
  auto programs = llvm::filter_to_vector(graphs, [](GraphOp g) { return g.getProgramAttr(); });

  // Callers first: the analysis of a program then covers all that it reaches in one search.
  llvm::SmallVector<GraphOp> reached = callees_first(programs, symbols);
  for (GraphOp graph : llvm::reverse(reached)) {
    mlir::OpBuilder(graph).insert(functionalise(graph, writes).graph.release());
  }
  for (GraphOp graph : graphs) graph.erase();
  module->setAttr(kFunctionalAttr, mlir::UnitAttr::get(module.getContext()));
}

}  // namespace abele::ir
