#include "ir/access.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"

namespace abele::ir {
namespace {

using Digit = Access::Digit;

bool continues(const Digit& fast, const Digit& slow) {
  return slow.period == fast.period * fast.size && slow.stride == fast.stride * fast.size;
}

/// Appends a digit, or lengthens the last one if the two count as one.
void append_merged(llvm::SmallVectorImpl<Digit>& digits, const Digit& digit) {
  if (digit.size <= 1) return;
  if (!digits.empty() && continues(digits.back(), digit)) {
    digits.back().size *= digit.size;
  } else {
    digits.push_back(digit);
  }
}

/// Cuts the fastest `size` steps off `digit`, and returns them as a digit of their own.
Digit take_fastest(Digit& digit, int64_t size) {
  Digit fastest{digit.period, size, digit.stride};
  digit = {digit.period * size, digit.size / size, digit.stride * size};
  return fastest;
}

/// How many steps of `digit` fit into a range of `extent`, if each moves by `step`. Fails if the
/// digit overruns the range and cannot be cut exactly at its end.
std::optional<int64_t> steps_within(const Digit& digit, int64_t step, int64_t extent) {
  if ((digit.size - 1) * step < extent) return digit.size;
  if (extent % step != 0 || digit.size % (extent / step) != 0) return std::nullopt;
  return extent / step;
}

}  // namespace

Access::Access(llvm::ArrayRef<Digit> digits, int64_t offset) : offset_(offset) {
  llvm::SmallVector<Digit> sorted(digits);
  llvm::sort(sorted, [](const Digit& a, const Digit& b) { return a.period < b.period; });
  for (const Digit& digit : sorted) {
    if (digit.stride != 0) append_merged(digits_, digit);
  }
}

std::optional<Access> Access::restride(llvm::ArrayRef<int64_t> shape,
                                       llvm::ArrayRef<int64_t> strides) const {
  if (llvm::is_contained(shape, 0)) return Access();

  // An axis is a digit of the old offset. Axes that stay contiguous need no cut between them.
  llvm::SmallVector<Digit> axes;
  llvm::SmallVector<int64_t> old_strides = row_major_strides(shape);
  for (size_t axis : llvm::reverse(llvm::seq(shape.size()))) {
    append_merged(axes, {old_strides[axis], shape[axis], strides[axis]});
  }

  // Counting from the least offset, every digit adds to the indices, whichever way it runs.
  int64_t least = offset_;
  for (const Digit& digit : digits_) least += std::min<int64_t>(0, (digit.size - 1) * digit.stride);

  llvm::SmallVector<Digit> pending(digits());
  llvm::SmallVector<Digit> result;
  int64_t offset = 0;
  for (const Digit& axis : axes) {
    int64_t greatest_index = least / axis.period % axis.size;
    offset += greatest_index * axis.stride;
    for (Digit& digit : pending) {
      const int64_t distance = std::abs(digit.stride);
      if (digit.size == 1 || distance >= axis.period * axis.size) continue;
      if (distance % axis.period != 0) return std::nullopt;
      const int64_t step = distance / axis.period;
      const std::optional<int64_t> size = steps_within(digit, step, axis.size);
      if (!size) return std::nullopt;
      const int64_t stride = digit.stride / axis.period * axis.stride;
      if (digit.stride < 0) offset -= (*size - 1) * stride;
      result.push_back({take_fastest(digit, *size).period, *size, stride});
      greatest_index += (*size - 1) * step;
    }
    // Digits that fit one by one may still carry into the next axis together.
    if (greatest_index >= axis.size) return std::nullopt;
  }
  return Access(result, offset);
}

std::optional<llvm::SmallVector<llvm::SmallVector<Digit, 2>, 3>> Access::by_loop(
    llvm::ArrayRef<int64_t> extents) const {
  llvm::SmallVector<llvm::SmallVector<Digit, 2>, 3> loops(extents.size());
  if (llvm::is_contained(extents, 0)) return loops;

  llvm::SmallVector<Digit> pending(digits());
  int64_t points_per_trip = 1;
  for (size_t loop : llvm::reverse(llvm::seq(extents.size()))) {
    int64_t extent = extents[loop];
    for (Digit& digit : pending) {
      if (digit.size == 1 || digit.period >= points_per_trip * extent) continue;
      if (digit.period % points_per_trip != 0) return std::nullopt;
      int64_t period = digit.period / points_per_trip;
      std::optional<int64_t> size = steps_within(digit, period, extent);
      // The digit must be back at 0 whenever the loop starts again.
      if (!size || extent % (period * *size) != 0) return std::nullopt;
      loops[loop].push_back({period, *size, take_fastest(digit, *size).stride});
    }
    points_per_trip *= extent;
  }
  return loops;
}

llvm::SmallVector<int64_t> row_major_strides(llvm::ArrayRef<int64_t> shape) {
  llvm::SmallVector<int64_t> strides(shape.size());
  int64_t stride = 1;
  for (size_t axis : llvm::reverse(llvm::seq(shape.size()))) {
    strides[axis] = stride;
    stride *= shape[axis];
  }
  return strides;
}

}  // namespace abele::ir
