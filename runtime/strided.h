#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "abele/host_array.h"

// Walking host arrays of any layout.
namespace abele::runtime {

using Sizes = std::span<const std::int64_t>;

/// Throws ValueError if the array's bytes cannot be counted in 64 bits.
Strides row_major_strides(DType dtype, const Shape& shape);

/// How many trailing axes lie in row-major order with no gaps.
std::size_t dense_axes(Sizes shape, DType dtype, Sizes strides);

/// Does `copy` for the leading corner of both views that has the size `shape`.
void copy_elements(Sizes shape, const HostView& source, const MutableHostView& destination);

/// Whether some byte belongs to both. Arrays that only interleave, like two columns of one matrix,
/// do not overlap; finding that out takes a sort, and all other cases take constant time.
bool overlap(const HostView& lhs, const HostView& rhs);

/// Whether two elements may share a byte, as in a broadcast.
bool overlaps_itself(const HostView& view);

}  // namespace abele::runtime
