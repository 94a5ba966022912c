#pragma once

#include <cstdint>

#include "autodiff/recomputer.h"
#include "ir/builder.h"
#include "llvm/ADT/MapVector.h"

namespace abele::autodiff {

/// For values of a loop's body, tensors that have a row for each trip.
using TripStacks = llvm::SmallMapVector<mlir::Value, mlir::Value, 8>;

/// A constant, of a type that can count the trips of `loop`.
ir::Term trip_number(ir::Builder& b, ir::LoopOp loop, int64_t number);

/// Runs `loop` again, and stacks all that its reverse loop might read: what is not read proves
/// dead. That is each carried value, and each part that the body gathers from one, so that reading
/// a sequence row by row does not stack the whole sequence.
TripStacks stack_trips(ir::Builder& b, ir::LoopOp loop, Recomputer& recomputer);

}  // namespace abele::autodiff
