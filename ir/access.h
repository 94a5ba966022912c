#pragma once

#include <cstdint>
#include <optional>

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/SmallVector.h"

namespace abele::ir {

/// Says which element of a tensor each point of an index space touches.
///
/// Points are numbered in row-major order. The element's offset is a constant plus a sum over
/// digits of that number. A reshape therefore changes nothing, a transpose changes the strides, and
/// a broadcast drops digits. The form is canonical, so equal accesses compare equal.
class Access {
 public:
  /// Adds `(point / period % size) * stride` to the offset.
  struct Digit {
    int64_t period;
    int64_t size;
    int64_t stride;

    bool operator==(const Digit&) const = default;
  };

  /// Every point touches element 0.
  Access() = default;
  explicit Access(llvm::ArrayRef<Digit> digits, int64_t offset = 0);

  /// Point i of `size` touches element i.
  static Access identity(int64_t size) { return Access({{1, size, 1}}); }

  /// The element that point 0 touches.
  int64_t offset() const { return offset_; }
  /// From the fastest to the slowest. A stride may be negative.
  llvm::ArrayRef<Digit> digits() const { return digits_; }

  /// For an access to a row-major tensor of `shape`: the access to the same indices when the axes
  /// have `strides` instead. Fails if a digit straddles axes and cannot be cut between them.
  std::optional<Access> restride(llvm::ArrayRef<int64_t> shape,
                                 llvm::ArrayRef<int64_t> strides) const;

  /// The digits, cut so that each lies within one loop of a nest with these `extents`. The result
  /// has a list for each loop, with periods that count that loop's trips.
  std::optional<llvm::SmallVector<llvm::SmallVector<Digit, 2>, 3>> by_loop(
      llvm::ArrayRef<int64_t> extents) const;

  bool operator==(const Access&) const = default;

 private:
  llvm::SmallVector<Digit, 3> digits_;
  int64_t offset_ = 0;
};

/// The strides, in elements, of a row-major tensor.
llvm::SmallVector<int64_t> row_major_strides(llvm::ArrayRef<int64_t> shape);

}  // namespace abele::ir
