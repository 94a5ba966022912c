#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "frontend/op_builder.h"

// The geometry that convolutions and pooling share.
namespace abele::detail {

/// The batch and the channels come before the spatial axes.
inline constexpr std::int64_t kFirstSpatialAxis = 2;

enum class PadType : std::uint8_t { not_set, same_upper, same_lower, valid };

PadType parse_pad_type(const Blame& blame, std::string_view name, std::string_view given);

/// How a kernel slides along one axis.
struct Window {
  std::int64_t kernel;
  std::int64_t stride;
  std::int64_t dilation;
  std::int64_t low;
  std::int64_t high;

  /// The length that `count` positions of the kernel cover.
  std::int64_t span(std::int64_t count) const {
    return (count - 1) * stride + (kernel - 1) * dilation + 1;
  }

  /// Shares `total`, or nothing if it is negative, between the two ends.
  void pad_evenly(std::int64_t total, PadType type);
};

/// Checks the lists that go with the spatial axes of one tensor.
class SpatialAxes {
 public:
  using List = std::vector<std::int64_t>;

  SpatialAxes(const Blame& blame, mlir::Value input);

  std::size_t count() const { return sizes_.size(); }
  const List& sizes() const { return sizes_; }

  /// `given`, which must have `per_axis` entries for each axis, none of them below `least`.
  List exactly(std::string_view name, const List& given, std::int64_t least,
               std::size_t per_axis = 1) const;
  /// The same, but `least` throughout if `given` is empty or is that default for two axes.
  List or_default(std::string_view name, const List& given, std::int64_t least,
                  std::size_t per_axis = 1) const;

  /// They have no padding unless `type` is `not_set`.
  std::vector<Window> windows(const List& kernel, const List& stride, const List& dilation,
                              const List& padding, PadType type) const;

  /// Pads `window` as `type` asks, and gives its number of positions along `size` elements.
  std::int64_t slide(Window& window, std::int64_t size, PadType type, bool ceil_mode = false) const;

 private:
  Blame blame_;
  mlir::Value input_;
  List sizes_;
};

}  // namespace abele::detail
