#pragma once

#include <vector>

#include "passes/codegen/kernel.h"

namespace abele::passes::codegen {

/// One sweep along a row.
struct RowPass {
  /// Row-level members that can be computed before the sweep, in order.
  llvm::SmallVector<mlir::Operation*> row_values;
  /// Reductions of the row.
  llvm::SmallVector<ir::ReduceOp> reductions;
  /// Values that this sweep keeps for later ones.
  llvm::SmallVector<mlir::Value> keeps;
  /// Values that earlier sweeps kept for this one.
  llvm::SmallVector<mlir::Value> reuses;
  /// Vector instructions for each vector of elements.
  int cost = 0;
};

/// Orders a row kernel's work into as few sweeps as its dependent reductions allow. The last one
/// also stores the element-level outputs and gathers across rows. With `may_keep`, a value that is
/// dear and needed again is kept rather than recomputed.
std::vector<RowPass> plan_row_passes(const Kernel& kernel, bool may_keep);

}  // namespace abele::passes::codegen
