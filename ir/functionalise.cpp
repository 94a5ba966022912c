#include "ir/functionalise.h"

#include "ir/builder.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/TypeSwitch.h"

namespace abele::ir {
namespace {

using Values = llvm::SmallVector<mlir::Value>;

/// The functional value that each tensor of a graph as built holds at the moment.
///
/// The views of a storage form a tree. A write makes one node known and all others stale, and a
/// read derives only the nodes between the known ones and its own. So a long chain of views costs
/// nothing while writes and reads stay near each other.
class Contents {
 public:
  explicit Contents(Builder& builder) : b_(builder) {}

  void add_storage(mlir::Value tensor, mlir::Value initial) {
    nodes_[tensor] = {.storage = tensor, .value = initial};
    storages_[tensor] = {.highest_known = tensor};
  }

  void add_view(ViewOp view) {
    Node source = nodes_.at(view.getSource());
    nodes_[view] = {.storage = source.storage, .depth = source.depth + 1};
  }

  mlir::Value storage_of(mlir::Value tensor) const { return nodes_.at(tensor).storage; }

  /// Where the storage of `tensor` was last written, if it was.
  mlir::LocationAttr last_write(mlir::Value tensor) const {
    return storages_.at(storage_of(tensor)).last_write;
  }

  void write(mlir::Value tensor, mlir::Value value) {
    Storage& storage = storages_[storage_of(tensor)];
    storage = {storage.version + 1, tensor, b_.getLoc()};
    learn(tensor, value, storage);
  }

  mlir::Value read(mlir::Value tensor) {
    Storage& storage = storages_[storage_of(tensor)];
    llvm::SmallVector<ViewOp> way_down;
    while (!is_known(tensor, storage)) {
      if (nodes_[tensor].depth > nodes_[storage.highest_known].depth) {
        way_down.push_back(tensor.getDefiningOp<ViewOp>());
        tensor = way_down.back().getSource();
      } else {
        auto view = storage.highest_known.getDefiningOp<ViewOp>();
        storage.highest_known = view.getSource();
        learn(view.getSource(), undo(view, nodes_[view].value), storage);
      }
    }
    mlir::Value value = nodes_[tensor].value;
    for (ViewOp view : llvm::reverse(way_down)) {
      value = apply(view, value);
      learn(view, value, storage);
    }
    return value;
  }

  Values read(mlir::ValueRange tensors) {
    return llvm::map_to_vector(tensors, [&](mlir::Value tensor) { return read(tensor); });
  }

 private:
  struct Node {
    mlir::Value storage;
    int64_t depth = 0;
    /// Holds while `version` is that of the storage.
    mlir::Value value;
    int64_t version = 0;
  };

  struct Storage {
    int64_t version = 0;
    /// The known nodes are a subtree with this root.
    mlir::Value highest_known;
    mlir::LocationAttr last_write;
  };

  bool is_known(mlir::Value tensor, const Storage& storage) const {
    const Node& node = nodes_.at(tensor);
    return node.value && node.version == storage.version;
  }

  void learn(mlir::Value tensor, mlir::Value value, const Storage& storage) {
    Node& node = nodes_[tensor];
    node.value = value;
    node.version = storage.version;
  }

  Builder builder_at(ViewOp view) const { return {view.getLoc(), b_}; }

  mlir::Value apply(ViewOp view, mlir::Value source) const {
    Builder b = builder_at(view);
    if (auto permutation = view.getPermutation()) return b.transpose(source, *permutation);
    return b.reshape(source, shape_of(view));
  }

  mlir::Value undo(ViewOp view, mlir::Value result) const {
    Builder b = builder_at(view);
    if (auto permutation = view.getPermutation()) return b.transpose(result, inverse(*permutation));
    return b.reshape(result, shape_of(view.getSource()));
  }

  Builder& b_;
  llvm::DenseMap<mlir::Value, Node> nodes_;
  llvm::DenseMap<mlir::Value, Storage> storages_;
};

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
          .Case<VariableRefOp, ViewOp, AssignOp, CallOp, RepeatOp, ReturnOp>(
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

  void replay(ViewOp view) { contents_.add_view(view); }

  void replay(AssignOp assign) {
    contents_.write(assign.getTarget(), contents_.read(assign.getValue()));
  }

  void replay(CallOp call) {
    CallOp functional = call_once(call, contents_.read(call.getInputs()));
    define(call.getResults(), functional.getResults());
    for (auto [tensor, value] : copy_back(call, functional))
      result_.origins[value] = {tensor, call};
  }

  // The loop carries the repeat's own values, and then each storage that the trips write.
  void replay(RepeatOp repeat) {
    Values written = written_storages(repeat);
    size_t carried = repeat.getNumResults();
    // Reading every input here keeps the views of unwritten storage out of the loop.
    Values initial = contents_.read(repeat.getInputs());
    initial.truncate(carried);
    initial.append(contents_.read(written));

    auto loop = LoopOp::create(b_, repeat.getCountAttr().getInt(), initial);
    b_.setInsertionPointToStart(loop.getBody());
    mlir::ValueRange arguments = loop.getBody()->getArguments();
    for (auto [tensor, value] : llvm::zip_equal(written, arguments.drop_front(carried))) {
      contents_.write(tensor, value);
    }
    Values inputs(arguments.take_front(carried));
    inputs.append(contents_.read(repeat.getInputs().drop_front(carried)));
    CallOp trip = call_once(repeat, inputs);
    copy_back(repeat, trip);
    Values next;
    for (int64_t output : repeat.getCarried()) next.push_back(trip.getResult(output));
    next.append(contents_.read(written));
    YieldOp::create(b_, next);

    b_.setInsertionPointAfter(loop);
    define(repeat.getResults(), loop.getResults());
    for (auto [tensor, value] : llvm::zip_equal(written, loop.getResults().drop_front(carried))) {
      contents_.write(tensor, value);
      result_.origins[value] = {tensor, repeat};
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

  GraphOp callee(mlir::Operation* call) const {
    return writes_.symbols().lookup<GraphOp>(callee_of(call));
  }

  /// Calls the functional form of the graph that a `call` or `repeat` runs.
  CallOp call_once(mlir::Operation* call, mlir::ValueRange inputs) {
    GraphOp graph = callee(call);
    llvm::SmallVector<mlir::Type> types(graph.getResultTypes());
    for (unsigned input : writes_.written_inputs(graph)) types.push_back(inputs[input].getType());
    auto functional = CallOp::create(b_, types, mlir::SymbolRefAttr::get(graph), inputs);
    functional.setPure(!writes_.uses_streams(graph));
    functional->setDiscardableAttrs(call->getDiscardableAttrDictionary());
    return functional;
  }

  /// Writes the updates among the results of `functional` to the inputs of `call`, and lists them.
  llvm::SmallVector<std::pair<mlir::Value, mlir::Value>> copy_back(mlir::Operation* call,
                                                                   CallOp functional) {
    llvm::SmallVector<unsigned> written = writes_.written_inputs(callee(call));
    mlir::ValueRange updates = functional.getResults().take_back(written.size());
    llvm::SmallVector<std::pair<mlir::Value, mlir::Value>> copies;
    for (unsigned input : writes_.copied_back(call)) {
      mlir::Value update = updates[llvm::lower_bound(written, input) - written.begin()];
      contents_.write(call->getOperand(input), update);
      copies.emplace_back(call->getOperand(input), update);
    }
    return copies;
  }

  /// For each storage that a trip writes, the input through which it does so last.
  Values written_storages(RepeatOp repeat) {
    llvm::MapVector<mlir::Value, mlir::Value> last;
    for (unsigned input : writes_.copied_back(repeat)) {
      mlir::Value tensor = repeat.getInputs()[input];
      last[contents_.storage_of(tensor)] = tensor;
    }
    return llvm::to_vector(llvm::make_second_range(last));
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
