#pragma once

#include "ir/builder.h"
#include "llvm/ADT/DenseMap.h"

namespace abele::autodiff {

/// The gradient gathered so far for each value. One that has none costs no op.
class GradientSums {
 public:
  explicit GradientSums(ir::Builder& b) : b_(b) {}

  /// `gradient`, of any float type, may be null.
  void add(mlir::Value value, mlir::Value gradient);
  /// Makes `sum` all that has been gathered.
  void reset(mlir::Value value, mlir::Value sum) { sums_[value] = sum; }

  /// The sum in the type in which it is kept, or null.
  mlir::Value find(mlir::Value value) const { return sums_.lookup(value); }
  /// The sum, or zeros, as `element`.
  mlir::Value read(mlir::Value value, mlir::Type element);
  mlir::Value read(mlir::Value value) { return read(value, ir::element_of(value)); }

 private:
  mlir::Value plus(mlir::Value sum, mlir::Value term);

  ir::Builder& b_;
  llvm::DenseMap<mlir::Value, mlir::Value> sums_;
};

/// The element type of a gradient within a graph. That of float8 is float32, since a gradient that
/// passes straight through a cast must not be rounded to two or three bits.
mlir::Type gradient_element(mlir::Value value);

/// The element type in which a gradient is summed, over uses and over the trips of a loop.
mlir::Type accumulator_element(mlir::Value value);

}  // namespace abele::autodiff
