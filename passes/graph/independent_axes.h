#pragma once

#include <cstdint>
#include <optional>

#include "ir/ops.h"
#include "llvm/ADT/DenseMap.h"

namespace abele::passes {

/// An axis that runs through a loop, such as the batch of a recurrent layer: on no trip does one
/// index along it affect another.
struct IndependentAxis {
  int64_t size;
  /// Its position in each value that has it, among those that the loop carries, uses or makes.
  llvm::DenseMap<mlir::Value, int64_t> positions;
};

/// Those that a carried value has, in the order of these values and their axes. There are none if
/// the body has an effect, a check, a call or a region.
llvm::SmallVector<IndependentAxis, 2> find_independent_axes(ir::LoopOp loop);

}  // namespace abele::passes
