#pragma once

#include <cstdint>
#include <vector>

#include "ir/ops.h"
#include "llvm/ADT/DenseMap.h"

namespace abele::passes {

/// A moment in a graph. Step s reads its operands at time 2s and writes its results at 2s + 1.
using Time = int64_t;

inline int64_t step_at(Time time) { return time / 2; }

/// From one moment to another, both included.
struct Span {
  Time start;
  Time end;
};

/// When the contents of one value matter. A reshape shares the lifetime of its input, and all reads
/// of a variable share one.
struct Lifetime {
  mlir::Value value;
  /// In order. Each gap is the part of a first branch in which only the second needs the value.
  llvm::SmallVector<Span, 1> spans;
};

/// The lifetimes of a graph's values. Steps number the ops in program order, with a loop's body
/// between the loop and its `yield`. A value that a loop uses from outside lasts through all of it.
/// The branches of an `if` follow it, one after the other.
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
  void visit_branches(ir::IfOp op);
  void define(mlir::ValueRange values, Time time);
  void use(mlir::ValueRange values, Time time);
  void extend(Lifetime& lifetime, Time time) const;

  /// When the latest step reads.
  Time now() const { return 2 * (static_cast<Time>(steps_.size()) - 1); }

  std::vector<Lifetime> lifetimes_;
  std::vector<mlir::Operation*> steps_;
  /// The first branch of each `if` whose second is being visited, outermost first. No run that
  /// reaches the latest step has passed through them.
  llvm::SmallVector<Span> not_taken_;
  llvm::DenseMap<mlir::Value, unsigned> numbers_;
  llvm::DenseMap<mlir::Attribute, unsigned> variables_;
};

}  // namespace abele::passes
