#pragma once

#include <cstdint>

#include "ir/reference/array.h"

// Where the elements of one row-major tensor lie in another.
namespace abele::ir::reference {

using Shape = llvm::ArrayRef<int64_t>;

/// The distance between neighbours along `axis`.
int64_t stride_of(Shape shape, int64_t axis);

/// For each point of `shape` in row-major order, `first` plus its coordinates times `strides`.
Array strided_indices(Shape shape, Shape strides, int64_t first = 0);

/// For each element of the transpose of a tensor of `shape`, its index in that tensor.
Array transposed_indices(Shape shape, Shape permutation);

/// Likewise for a slice of these `sizes`.
Array sliced_indices(Shape shape, Shape starts, Shape sizes, Shape steps);

}  // namespace abele::ir::reference
