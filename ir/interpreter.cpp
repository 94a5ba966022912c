#include "ir/interpreter.h"

#include <algorithm>
#include <new>
#include <optional>
#include <vector>

#include "ir/builder.h"
#include "ir/ops.h"
#include "ir/reference/array.h"
#include "ir/reference/primitives.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

namespace abele::ir {
namespace {

using reference::Array;
using Arrays = std::vector<Array>;

/// A storage, or a view of one. Copies of a handle share the storage.
class Tensor {
 public:
  explicit Tensor(Array data) : storage_(std::make_shared<Storage>(Storage{std::move(data)})) {}

  /// The elements in row-major order. A later write may change them.
  Array elements() const { return indices_ ? storage_->data.gather(*indices_) : storage_->data; }
  Array snapshot() const { return indices_ ? elements() : storage_->data.copy(); }
  bool was_written() const { return storage_->written; }

  /// `values` must not lie in the storage.
  void write(const Array& values) const {
    if (indices_) {
      storage_->data.scatter(*indices_, values);
    } else {
      std::ranges::copy(values.bytes(), storage_->data.bytes().begin());
    }
    storage_->written = true;
  }

  /// The view whose element i is element `order[i]` of this one.
  Tensor reordered(const Array& order) const {
    Tensor view = *this;
    view.indices_ = indices_ ? indices_->gather(order) : order;
    return view;
  }

 private:
  struct Storage {
    Array data;
    bool written = false;
  };

  std::shared_ptr<Storage> storage_;
  /// Where each element lies in the storage, unless they lie in order.
  std::optional<Array> indices_;
};

using Tensors = std::vector<Tensor>;

Arrays snapshots(llvm::ArrayRef<Tensor> tensors) {
  Arrays arrays;
  arrays.reserve(tensors.size());
  for (const Tensor& tensor : tensors) arrays.push_back(tensor.snapshot());
  return arrays;
}

Tensors new_storages(llvm::ArrayRef<Array> arrays) { return Tensors(arrays.begin(), arrays.end()); }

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
  Run(const mlir::SymbolTable& symbols, Environment& environment)
      : symbols_(symbols), environment_(environment) {}

  absl::Status operator()(GraphOp program) && {
    absl::Status status = run_graph(program, {}).status();
    fault_.Update(status);
    return fault_;
  }

 private:
  using Results = absl::StatusOr<Tensors>;

  absl::StatusOr<Arrays> run_graph(GraphOp graph, const Tensors& inputs) {
    Frame frame;
    frame.define(graph.getArguments(), inputs);
    for (mlir::Operation& op : graph.getBlock().without_terminator()) {
      Results results = run_op(&op, frame.use(op.getOperands()));
      if (!results.ok()) return results.status();
      frame.define(op.getResults(), *results);
    }
    return snapshots(frame.use(graph.getReturn().getValues()));
  }

  Results run_op(mlir::Operation* op, const Tensors& operands) {
    try {
      return llvm::TypeSwitch<mlir::Operation*, Results>(op)
          .Case<VariableRefOp, ReadOp, ViewOp, AssignOp, HostLoadOp, HostStoreOp, CallOp, RepeatOp>(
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

  static Results run(ViewOp op, const Tensors& operands) {
    auto permutation = op.getPermutation();
    if (!permutation) return operands;
    Array order = reference::transposed_indices(shape_of(op.getSource()), *permutation);
    return Tensors{operands.front().reordered(order)};
  }

  static Results run(AssignOp /*op*/, const Tensors& operands) {
    operands[0].write(operands[1].snapshot());
    return Tensors();
  }

  Results run(CallOp op, const Tensors& operands) {
    absl::StatusOr<Arrays> outputs = call(op, operands, {});
    if (!outputs.ok()) return outputs.status();
    return new_storages(*outputs);
  }

  Results run(RepeatOp op, const Tensors& operands) {
    llvm::ArrayRef<int64_t> carried = op.getCarried();
    Arrays state = snapshots(llvm::ArrayRef(operands).take_front(carried.size()));
    for (uint64_t trip = 0; trip < op.getCount(); ++trip) {
      if (trip > 0) {
        if (absl::Status status = environment_.keep_going(); !status.ok()) return status;
      }
      absl::StatusOr<Arrays> outputs = call(op, operands, state);
      if (!outputs.ok()) return outputs.status();
      // One output may be carried into several inputs.
      for (auto [array, output] : llvm::zip(state, carried)) array = (*outputs)[output].copy();
    }
    return new_storages(state);
  }

  /// Runs the callee once. Its first inputs are `carried`, and the rest are copies of `operands`.
  template <typename Op>
  absl::StatusOr<Arrays> call(Op op, llvm::ArrayRef<Tensor> operands, const Arrays& carried) {
    Tensors inputs = new_storages(carried);
    llvm::append_range(inputs, new_storages(snapshots(operands.drop_front(carried.size()))));
    absl::StatusOr<Arrays> outputs = run_graph(symbols_.lookup<GraphOp>(callee_of(op)), inputs);
    // The plain getter would create an attribute for the default, and so write to the context.
    mlir::DenseI64ArrayAttr by_reference = op.getByReferenceAttr();
    if (!outputs.ok() || !by_reference) return outputs;
    for (int64_t input : by_reference.asArrayRef()) {
      if (inputs[input].was_written()) operands[input].write(inputs[input].elements());
    }
    return outputs;
  }

  const mlir::SymbolTable& symbols_;
  Environment& environment_;
  /// The first stray index, which does not end the run.
  absl::Status fault_;
};

}  // namespace

Interpreter::Interpreter(mlir::ModuleOp module) : module_(module.clone()), symbols_(*module_) {
  decompose_composites(*module_);
}

absl::Status Interpreter::run(std::string_view program, Environment& environment) const {
  for (GraphOp graph : module_.get().getOps<GraphOp>()) {
    if (graph.getProgram() == llvm::StringRef(program)) return Run(symbols_, environment)(graph);
  }
  return absl::InvalidArgumentError(llvm::formatv("there is no program '{0}'", program).str());
}

}  // namespace abele::ir
