#pragma once

#include "ir/ops.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/DenseSet.h"

namespace abele::ir {

/// Finds the storage that graphs as built may write. It remembers its answers, so it must not
/// outlive an edit that adds a write.
class WriteAnalysis {
 public:
  explicit WriteAnalysis(const mlir::SymbolTable& symbols) : symbols_(symbols) {}

  /// Whether an op of its graph may write the storage of `value`, through any view.
  bool is_written(mlir::Value value);
  /// The inputs that `graph` may write.
  llvm::SmallVector<unsigned> written_inputs(GraphOp graph);
  /// The operands that a `call`, `repeat`, `while` or `conditional` may copy back to, in order.
  llvm::SmallVector<unsigned> copied_back(mlir::Operation* call);
  /// Whether `graph`, or one that it calls, has an op for which `is_effect` holds.
  bool has_effects(GraphOp graph);

  const mlir::SymbolTable& symbols() const { return symbols_; }

 private:
  void analyse(GraphOp graph);
  bool may_write(mlir::StringAttr callee, int64_t input);
  bool writes_to(mlir::OpOperand& use);

  const mlir::SymbolTable& symbols_;
  llvm::DenseSet<mlir::Operation*> analysed_;
  llvm::DenseSet<mlir::Operation*> effectful_;
  llvm::DenseSet<mlir::Value> written_inputs_;
};

/// Where a functional value can be had in the graph as built: it is what `storage` holds just after
/// the op `after` or, if that is null, on entry.
struct Origin {
  mlir::Value storage;
  mlir::Operation* after;
};

/// A `repeat` becomes a `loop`, a `while` a guarded `loop`, and a `conditional` an `if`. Each of
/// their regions holds one `call`, whose results are the callee's outputs and then its updates, and
/// ops that express views. Those are rearranging ops; but where a `slice_view` or `concat_view`
/// shares storage with another input and one of them is written, also `insert`, `constant` and
/// `select`.
///
/// The results of the `loop` or `if` are those of the op as built, then the new value of each
/// storage, or view, that it may write. A branch yields the old value for what it leaves alone.
struct FunctionalGraph {
  /// Belongs to no module. Its results are the outputs, then the last value of each written input.
  /// Its calls expect the same of their callees.
  mlir::OwningOpRef<GraphOp> graph;
  /// Has every value at the graph's top level, except the updates that a call does not copy back,
  /// which nothing uses, and the results of ops that express views (rearranging ops, `insert`,
  /// `constant` and `select`), which can be computed again from their operands.
  llvm::DenseMap<mlir::Value, Origin> origins;
};

/// The functional form of one graph, which is left as it is.
FunctionalGraph functionalise(GraphOp graph, WriteAnalysis& writes);

/// Brings a module into functional form, dropping the graphs that no program reaches.
void functionalise(mlir::ModuleOp module);

}  // namespace abele::ir
