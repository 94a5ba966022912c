#pragma once

#include <cstdint>

#include "ir/ops.h"
#include "passes/codegen/elementwise.h"

namespace abele::passes::codegen {

/// The vector arithmetic of one `reduce`, `partial_reduce` or `cumulate`.
class Reducer {
 public:
  /// `terms` is how many will be added to each lane of an accumulator, one after another.
  Reducer(ArithBuilder& builder, mlir::Operation* reduction, int64_t terms);

  /// An accumulator with no terms yet.
  mlir::Value start(int64_t lanes) const;
  mlir::Value add(mlir::Value accumulator, mlir::Value term) const;
  /// Combines the lanes of an accumulator into one.
  mlir::Value fold_lanes(mlir::Value accumulator) const;
  mlir::Value combine(mlir::Value lhs, mlir::Value rhs) const;
  /// An accumulator's value in the element type.
  mlir::Value finish(mlir::Value accumulator) const;

 private:
  ArithBuilder* b_;
  ir::Reduction kind_;
  mlir::Type element_;
  mlir::Type accumulated_;
};

}  // namespace abele::passes::codegen
