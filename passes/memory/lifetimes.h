#pragma once

#include <cstdint>
#include <vector>

#include "ir/ops.h"
#include "llvm/ADT/DenseMap.h"

namespace abele::passes {

/// A moment in a graph. Step s reads its operands at time 2s and writes its results at 2s + 1.
using Time = int64_t;

inline int64_t step_at(Time time) { return time / 2; }

/// When the contents of one value matter. A reshape shares the lifetime of its input, and all reads
/// of a variable share one.
struct Lifetime {
  mlir::Value value;
  Time start;
  Time end;
};

/// The lifetimes of a graph's values. Steps number the ops in program order, with a loop's body
/// between the loop and its `yield`. A value that a loop uses from outside lasts through all of it.
class Lifetimes {
 public:
  explicit Lifetimes(ir::GraphOp graph);

  llvm::ArrayRef<Lifetime> all() const { return lifetimes_; }
  /// A position in `all`.
  unsigned number_of(mlir::Value value) const { return numbers_.at(value); }
  /// The op of each step.
  llvm::ArrayRef<mlir::Operation*> steps() const { return steps_; }

 private:
  void visit(mlir::Operation* op);
  void visit_loop(ir::LoopOp loop);
  void define(mlir::ValueRange values, Time time);
  void use(mlir::ValueRange values, Time time);

  /// When the latest step reads.
  Time now() const { return 2 * (static_cast<Time>(steps_.size()) - 1); }

  std::vector<Lifetime> lifetimes_;
  std::vector<mlir::Operation*> steps_;
  llvm::DenseMap<mlir::Value, unsigned> numbers_;
  llvm::DenseMap<mlir::Attribute, unsigned> variables_;
};

}  // namespace abele::passes
