#include "ir/interpreter.h"

#include <algorithm>
#include <new>
#include <vector>

#include "ir/builder.h"
#include "ir/functionalise.h"
#include "ir/invocation.h"
#include "ir/ops.h"
#include "ir/reference/array.h"
#include "ir/reference/collective.h"
#include "ir/reference/layout.h"
#include "ir/reference/primitives.h"
#include "ir/reference/tensor.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

namespace abele::ir {
namespace {

using reference::Array;
using reference::Tensor;

using Tensors = std::vector<Tensor>;

Tensors copies(llvm::ArrayRef<Tensor> tensors) {
  Tensors result;
  result.reserve(tensors.size());
  for (const Tensor& tensor : tensors) result.emplace_back(tensor.snapshot());
  return result;
}

bool is_true(const Tensor& condition) { return condition.elements().get<bool>(0); }

/// The tensors of a running graph. Each is let go at its last use.
class Frame {
 public:
  void define(mlir::ValueRange values, llvm::ArrayRef<Tensor> tensors) {
    for (auto [value, tensor] : llvm::zip_first(values, tensors)) {
      if (!value.use_empty()) live_.try_emplace(value, Entry{tensor, value.getNumUses()});
    }
  }

  Tensors use(mlir::ValueRange values) {
    Tensors tensors;
    for (mlir::Value value : values) {
      auto entry = live_.find(value);
      tensors.push_back(entry->second.tensor);
      if (--entry->second.uses_left == 0) live_.erase(entry);
    }
    return tensors;
  }

 private:
  struct Entry {
    Tensor tensor;
    unsigned uses_left;
  };

  llvm::DenseMap<mlir::Value, Entry> live_;
};

/// Wraps memory of the environment that is to hold `value`.
absl::StatusOr<Array> borrow(mlir::Value value, llvm::StringRef name,
                             const absl::StatusOr<std::span<std::byte>>& memory) {
  if (!memory.ok()) return memory.status();
  if (std::ssize(*memory) == bytes_of(value)) return Array(type_of(value), *memory);
  return absl::InternalError(
      llvm::formatv("'{0}' has {1} bytes instead of {2}", name, memory->size(), bytes_of(value))
          .str());
}

/// One run of a program. It only reads the module, so runs can share it.
class Run {
 public:
  Run(const mlir::SymbolTable& symbols, const llvm::DenseSet<mlir::Value>& writable_inputs,
      Environment& environment)
      : symbols_(symbols), writable_inputs_(writable_inputs), environment_(environment) {}

  absl::Status operator()(GraphOp program) && {
    absl::Status status = run_graph(program, {}).status();
    fault_.Update(status);
    return fault_;
  }

 private:
  using Results = absl::StatusOr<Tensors>;

  Results run_graph(GraphOp graph, const Tensors& inputs) {
    Frame frame;
    frame.define(graph.getArguments(), inputs);
    for (mlir::Operation& op : graph.getBlock().without_terminator()) {
      Results results = run_op(&op, frame.use(op.getOperands()));
      if (!results.ok()) return results.status();
      frame.define(op.getResults(), *results);
    }
    return frame.use(graph.getReturn().getValues());
  }

  Results run_op(mlir::Operation* op, const Tensors& operands) {
    try {
      return llvm::TypeSwitch<mlir::Operation*, Results>(op)
          .Case<VariableRefOp, ReadOp, ViewOp, SliceViewOp, ConcatViewOp, AssignOp, HostLoadOp,
                HostStoreOp, RemoteLoadOp, RemoteStoreOp, CollectiveOp, CodeLoadOp, PrintOp,
                RequireOp, CustomCallOp, CallOp, ConditionalOp, RepeatOp, WhileOp>(
              [&](auto specific) { return run(specific, operands); })
          .Default([&](mlir::Operation* primitive) { return run_primitive(primitive, operands); });
    } catch (const std::bad_alloc&) {
      std::string message = op->getName().stripDialect().str() + ": out of memory";
      return absl::ResourceExhaustedError(reference::located(message, op->getLoc()));
    }
  }

  static Results holding(const absl::StatusOr<Array>& array) {
    if (!array.ok()) return array.status();
    return Tensors{Tensor(*array)};
  }

  static Results copy_of(const absl::StatusOr<Array>& array) {
    return array.ok() ? holding(array->copy()) : array.status();
  }

  Results run_primitive(mlir::Operation* op, const Tensors& operands) {
    auto arrays = llvm::map_to_vector(operands, [](const Tensor& t) { return t.elements(); });
    if (auto check = mlir::dyn_cast<CheckIndexOp>(op)) {
      fault_.Update(reference::find_stray_index(check, arrays.front()));
    }
    return holding(reference::evaluate(op, arrays));
  }

  template <typename Op>
  absl::StatusOr<Array> variable(Op op) {
    return borrow(op, op.getVariable(), environment_.variable(op.getVariable()));
  }

  absl::StatusOr<Array> next_element(llvm::StringRef stream, mlir::Value value) {
    return borrow(value, stream, environment_.next_element(stream));
  }

  Results run(VariableRefOp op, const Tensors& /*operands*/) { return holding(variable(op)); }
  Results run(ReadOp op, const Tensors& /*operands*/) { return copy_of(variable(op)); }

  Results run(HostLoadOp op, const Tensors& /*operands*/) {
    return copy_of(next_element(op.getStream(), op));
  }

  Results run(HostStoreOp op, const Tensors& operands) {
    absl::StatusOr<Array> element = next_element(op.getStream(), op.getValue());
    if (!element.ok()) return element.status();
    Tensor(*element).write(operands.front().elements());
    return Tensors();
  }

  /// The entry at `offset`, or if that is a fault, the nearest one. The flag says which.
  template <typename Op>
  std::pair<Array, bool> remote_entry(Op op, const Array& offset, mlir::Value entry) {
    const int64_t entries = symbols_.lookup<VariableOp>(op.getVariable()).getType().getDimSize(0);
    const auto nearest = static_cast<int64_t>(
        std::clamp(offset.get<double>(0), 0.0, static_cast<double>(entries - 1)));
    const bool is_there = offset.get<int64_t>(0) == nearest;
    if (!is_there) {
      const std::string index = is_unsigned(element_of(op.getOffset()))
                                    ? std::to_string(offset.get<uint64_t>(0))
                                    : std::to_string(offset.get<int64_t>(0));
      fault_.Update(absl::OutOfRangeError(
          reference::located(llvm::formatv("{0}: offset {1} is outside [0, {2})",
                                           op->getName().stripDialect(), index, entries),
                             op.getLoc())));
    }
    const std::span<std::byte> memory = environment_.variable(op.getVariable());
    return {Array(type_of(entry), memory.subspan(nearest * bytes_of(entry), bytes_of(entry))),
            is_there};
  }

  Results run(RemoteLoadOp op, const Tensors& operands) {
    return copy_of(remote_entry(op, operands[0].elements(), op).first);
  }

  Results run(RemoteStoreOp op, const Tensors& operands) {
    const auto [entry, is_there] = remote_entry(op, operands[0].elements(), op.getValue());
    if (is_there) Tensor(entry).write(operands[1].elements());
    return Tensors();
  }

  /// Every kind is worked out from the inputs of all members.
  Results run(CollectiveOp op, const Tensors& operands) {
    Tensors results;
    absl::Status status = operands.empty() ? environment_.all_gather(op, {}, {}) : absl::OkStatus();
    for (auto [operand, result] : llvm::zip_equal(operands, op.getResults())) {
      const Array own = operand.elements();
      const Array all = own.like(op.getGroupSize() * own.count());
      status = environment_.all_gather(op, own.bytes(), all.bytes());
      if (!status.ok()) break;
      results.emplace_back(reference::evaluate(op, type_of(result), environment_.replica(), all));
    }
    if (!status.ok()) return status;
    return results;
  }

  static Results run(CodeLoadOp /*op*/, const Tensors& /*operands*/) { return Tensors(); }

  Results run(PrintOp op, const Tensors& operands) {
    absl::Status status = environment_.print(op.getTitle(), op.getStyle(), type_of(op.getValue()),
                                             operands.front().elements().bytes());
    if (!status.ok()) return status;
    return Tensors();
  }

  Results run(CustomCallOp op, const Tensors& operands) {
    // The inputs are copies, because a kernel may count on their alignment.
    auto arrays = llvm::map_to_vector(operands, [](const Tensor& t) { return t.snapshot(); });
    Tensors results;
    for (mlir::Value result : op.getResults()) {
      results.emplace_back(arrays.emplace_back(type_of(result)));
    }
    auto buffers = llvm::map_to_vector(arrays, [](const Array& a) { return a.bytes().data(); });
    if (absl::Status status = environment_.custom_call(op, buffers); !status.ok()) return status;
    return results;
  }

  static Results run(RequireOp /*op*/, const Tensors& /*operands*/) { return Tensors(); }

  static Results run(ViewOp op, const Tensors& operands) {
    auto permutation = op.getPermutation();
    if (!permutation) return operands;
    Array order = reference::transposed_indices(shape_of(op.getSource()), *permutation);
    return Tensors{operands.front().reordered(order)};
  }

  static Results run(SliceViewOp op, const Tensors& operands) {
    return Tensors{operands.front().reordered(reference::sliced_indices(
        shape_of(op.getSource()), op.getStarts(), shape_of(op), op.getSteps()))};
  }

  static Results run(ConcatViewOp op, const Tensors& operands) {
    llvm::SmallVector<int64_t> starts(rank_of(op), 0);
    llvm::SmallVector<int64_t> steps(rank_of(op), 1);
    std::vector<Array> positions;
    for (mlir::Value source : op.getSources()) {
      positions.push_back(reference::sliced_indices(shape_of(op), starts, shape_of(source), steps));
      starts[op.getAxis()] += shape_of(source)[op.getAxis()];
    }
    return Tensors{Tensor::joined(operands, positions)};
  }

  static Results run(AssignOp /*op*/, const Tensors& operands) {
    operands[0].write(operands[1].snapshot());
    return Tensors();
  }

  Results run(CallOp op, const Tensors& operands) {
    return call(invocations_of(op).front(), operands, {});
  }

  Results run(ConditionalOp op, const Tensors& operands) {
    return call(invocations_of(op)[is_true(operands.front()) ? 0 : 1], operands, {});
  }

  Results run(RepeatOp op, const Tensors& operands) {
    return iterate(op, operands,
                   [&](uint64_t trip, const Tensors&) { return trip < op.getCount(); });
  }

  Results run(WhileOp op, const Tensors& operands) {
    return iterate(op, operands, [](uint64_t, const Tensors& state) { return is_true(state[0]); });
  }

  Results iterate(mlir::Operation* op, llvm::ArrayRef<Tensor> operands,
                  llvm::function_ref<bool(uint64_t, const Tensors&)> goes_on) {
    Invocation invocation = invocations_of(op).front();
    Results state = copies(operands.take_front(op->getNumResults()));
    for (uint64_t trip = 0; state.ok() && goes_on(trip, *state); ++trip) {
      if (trip > 0) {
        if (absl::Status status = environment_.keep_going(); !status.ok()) return status;
      }
      state = call(invocation, operands, *state);
    }
    return state;
  }

  /// Runs the callee once. Its first inputs are `carried`, and the rest are copies of operands.
  Results call(const Invocation& invocation, llvm::ArrayRef<Tensor> operands,
               const Tensors& carried) {
    llvm::ArrayRef<Tensor> passed = invocation.inputs_among(operands);
    Tensors inputs = carried;
    llvm::append_range(inputs, copies(passed.drop_front(carried.size())));
    auto callee = symbols_.lookup<GraphOp>(invocation.callee);
    Results outputs = run_graph(callee, inputs);
    if (!outputs.ok()) return outputs;
    // One output may give several results.
    Tensors results;
    for (int64_t output : invocation.outputs) results.emplace_back((*outputs)[output].snapshot());
    for (int64_t input : invocation.by_reference) {
      // The analysis only adds to what was seen, so a write that it misses still shows.
      if (inputs[input].was_written() || writable_inputs_.contains(callee.getArgument(input))) {
        passed[input].write(inputs[input].elements());
      }
    }
    return results;
  }

  const mlir::SymbolTable& symbols_;
  const llvm::DenseSet<mlir::Value>& writable_inputs_;
  Environment& environment_;
  /// The first stray index, which does not end the run.
  absl::Status fault_;
};

}  // namespace

Interpreter::Interpreter(mlir::ModuleOp module) : module_(module.clone()), symbols_(*module_) {
  decompose_composites(*module_);
  WriteAnalysis writes(symbols_);
  // Callers tend to come last, and the analysis of one covers all that it reaches.
  auto graphs = llvm::to_vector(module_->getOps<GraphOp>());
  for (GraphOp graph : llvm::reverse(graphs)) {
    for (unsigned input : writes.written_inputs(graph)) {
      writable_inputs_.insert(graph.getArgument(input));
    }
  }
}

absl::Status Interpreter::run(std::string_view program, Environment& environment) const {
  for (GraphOp graph : module_.get().getOps<GraphOp>()) {
    if (graph.getProgram() != llvm::StringRef(program)) continue;
    return Run(symbols_, writable_inputs_, environment)(graph);
  }
  return absl::InvalidArgumentError(llvm::formatv("there is no program '{0}'", program).str());
}

std::vector<CustomCallOp> Interpreter::custom_calls() const {
  auto programs = llvm::filter_to_vector(module_.get().getOps<GraphOp>(),
                                         [](GraphOp graph) { return graph.getProgramAttr(); });
  std::vector<CustomCallOp> calls;
  for (GraphOp graph : callees_first(programs, symbols_)) {
    llvm::append_range(calls, graph.getOps<CustomCallOp>());
  }
  return calls;
}

}  // namespace abele::ir
