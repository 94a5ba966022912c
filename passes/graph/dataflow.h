#pragma once

#include <optional>

#include "ir/ops.h"
#include "llvm/ADT/BitVector.h"

// Questions and edits that several passes over the functional form share.
namespace abele::passes {

/// The operands of `op`, then the values that its regions use from outside.
llvm::SmallVector<mlir::Value> inputs_of(mlir::Operation* op);

/// The regions of a loop or an `if`, and none for any other op.
llvm::MutableArrayRef<mlir::Region> control_regions(mlir::Operation* op);

inline ir::YieldOp yield_of(mlir::Region& region) {
  return mlir::cast<ir::YieldOp>(region.front().back());
}

/// Whether `op` is free: a kernel that uses its result does no work for it.
bool only_names_data(mlir::Operation* op);

/// The entry points, in the module's order.
llvm::SmallVector<ir::GraphOp> programs_of(mlir::ModuleOp module);

/// The calls of each graph, by its name.
using CallSites = llvm::DenseMap<mlir::StringAttr, llvm::SmallVector<ir::CallOp>>;
CallSites find_call_sites(mlir::ModuleOp module);

/// The input whose new value is this result of `graph`, if there is one.
std::optional<unsigned> updated_input(ir::GraphOp graph, unsigned result);

/// Erases the ops that no result or effect of `block` needs, and says whether there were any.
bool erase_dead_ops(mlir::Block& block);

/// Erases the graphs that no program reaches.
void erase_dead_graphs(mlir::ModuleOp module);

/// Replaces `op` with the contents of `body`, whose arguments, if any, become the operands of `op`.
void replace_with_body(mlir::Operation* op, mlir::Block& body);

/// Replaces `op` with `narrow`, which takes its regions and has all its results but the `dropped`.
void replace_with_narrower(mlir::Operation* op, mlir::Operation* narrow,
                           const llvm::BitVector& dropped);

}  // namespace abele::passes
