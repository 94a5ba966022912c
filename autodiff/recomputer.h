#pragma once

#include <map>

#include "autodiff/activity.h"
#include "ir/builder.h"
#include "ir/functionalise.h"
#include "mlir/IR/IRMapping.h"

namespace abele::autodiff {

/// Copies forward code into the backward pass, in a form that can be swept and run again:
///  - Calls are inlined, but for those with a given gradient, or one that recomputes.
///  - Prints and stores are dropped. Loads stay, as do custom calls with effects and results, and
///    are an error if they prove to be needed.
///  - A value that a loop carries unchanged is used directly, as an invariant.
class Recomputer {
 public:
  Recomputer(const Dependences& dependences, ir::WriteAnalysis& writes)
      : dependences_(dependences), writes_(writes) {}

  void copy(ir::Builder& b, mlir::Operation* op, mlir::IRMapping& copies);
  /// Copies all but the terminator, and returns the copies of its operands.
  llvm::SmallVector<mlir::Value> copy_body(ir::Builder& b, mlir::Block& block,
                                           mlir::IRMapping& copies);
  /// Once the sweep is over, inlines the remaining calls that have effects or updates.
  void finish();

 private:
  llvm::SmallVector<mlir::Value> inline_call(ir::Builder& b, ir::CallOp call,
                                             mlir::ValueRange inputs);
  void copy_call(ir::Builder& b, ir::CallOp call, mlir::IRMapping& copies);
  void copy_loop(ir::Builder& b, ir::LoopOp loop, mlir::IRMapping& copies);
  void copy_if(ir::Builder& b, ir::IfOp op, mlir::IRMapping& copies);

  const Dependences& dependences_;
  ir::WriteAnalysis& writes_;
  std::map<mlir::Operation*, mlir::OwningOpRef<ir::GraphOp>> functional_;
  llvm::SmallVector<ir::CallOp> to_inline_;
};

}  // namespace abele::autodiff
