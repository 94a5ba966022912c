#pragma once

#include <cstdint>

#include "ir/ops.h"

namespace abele::ir {

/// One way in which an op as built runs a graph. A `conditional` has two, and a `call`, `repeat` or
/// `while` one.
struct Invocation {
  mlir::Operation* op;
  mlir::StringAttr callee;
  /// The operands of `op` that are the callee's inputs.
  unsigned first_input;
  unsigned input_count;
  /// The inputs that are passed by reference. A `repeat` of no trips passes none.
  llvm::ArrayRef<int64_t> by_reference;
  /// For each result of `op`, the callee's output that gives it.
  llvm::SmallVector<int64_t> outputs;

  /// Of a list with an entry for each operand, the part for the callee's inputs.
  template <typename T>
  llvm::ArrayRef<T> inputs_among(llvm::ArrayRef<T> operands) const {
    return operands.slice(first_input, input_count);
  }
};

/// Empty for an op that runs no graph. It changes nothing, not even the context.
llvm::SmallVector<Invocation, 2> invocations_of(mlir::Operation* op);

/// Whether `op` itself does something that can be seen outside its graph, other than to a variable.
inline bool is_effect(mlir::Operation* op) {
  if (auto custom = mlir::dyn_cast<CustomCallOp>(op)) return custom.getEffectful();
  return mlir::isa<HostLoadOp, HostStoreOp, RemoteLoadOp, RemoteStoreOp, CollectiveOp, CodeLoadOp,
                   PrintOp, RequireOp>(op);
}

}  // namespace abele::ir
