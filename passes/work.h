#pragma once

#include "mlir/IR/Operation.h"

// What profiles say of an op that has become a command.
namespace abele::passes {

/// The floating-point operations of the mathematics: two for each term of a matmul or convolution,
/// and one for each element that any other op computes or reduces.
double flops_of(mlir::Operation* op);

/// The bytes read and written, each counted once. Of a slice, a gather or an update in place, only
/// the part that is touched counts.
double traffic_of(mlir::Operation* op);

}  // namespace abele::passes
