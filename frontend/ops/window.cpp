#include "frontend/ops/window.h"

#include <algorithm>

#include "frontend/ops/choice.h"

namespace abele::detail {
namespace {

/// Sums of a few products of two such numbers do not overflow.
constexpr std::int64_t kLargestEntry = std::int64_t{1} << 30;
constexpr std::int64_t kMostSpatialAxes = 3;

}  // namespace

PadType parse_pad_type(const Blame& blame, std::string_view name, std::string_view given) {
  return choose<PadType>(blame, name, given,
                         {{"not_set", PadType::not_set},
                          {"same_upper", PadType::same_upper},
                          {"same_lower", PadType::same_lower},
                          {"valid", PadType::valid}});
}

void Window::pad_evenly(std::int64_t total, PadType type) {
  total = std::max<std::int64_t>(total, 0);
  low = type == PadType::same_upper ? total / 2 : total - total / 2;
  high = total - low;
}

SpatialAxes::SpatialAxes(const Blame& blame, mlir::Value input) : blame_(blame), input_(input) {
  const std::int64_t axes = ir::rank_of(input) - kFirstSpatialAxis;
  if (axes < 1 || axes > kMostSpatialAxes) {
    blame.reject<ValueError>("expected a batch, channels and one to three spatial axes, got {0}",
                             describe(input));
  }
  sizes_ = ir::shape_of(input).drop_front(kFirstSpatialAxis);
  exactly("the spatial shape", sizes_, 1);
}

SpatialAxes::List SpatialAxes::exactly(std::string_view name, const List& given, std::int64_t least,
                                       std::size_t per_axis) const {
  if (given.size() != per_axis * count()) {
    blame_.fail<ValueError>("{0} is {1}, but must have length {2} for {3}", name, to_string(given),
                            per_axis * count(), describe(input_));
  }
  for (const std::int64_t entry : given) {
    if (entry < least || entry > kLargestEntry) {
      blame_.fail<ValueError>("{0} is {1}, but its entries must lie in [{2}, {3}]", name,
                              to_string(given), least, kLargestEntry);
    }
  }
  return given;
}

SpatialAxes::List SpatialAxes::or_default(std::string_view name, const List& given,
                                          std::int64_t least, std::size_t per_axis) const {
  if (given.empty() || given == List(2 * per_axis, least)) return List(per_axis * count(), least);
  return exactly(name, given, least, per_axis);
}

std::vector<Window> SpatialAxes::windows(const List& kernel, const List& stride,
                                         const List& dilation, const List& padding,
                                         PadType type) const {
  const List kernels = exactly("the kernel's shape", kernel, 1);
  const List strides = or_default("stride", stride, 1);
  const List dilations = or_default("dilation", dilation, 1);
  const List pads = or_default("padding", type == PadType::not_set ? padding : List(), 0, 2);
  std::vector<Window> all;
  all.reserve(count());
  for (const std::size_t i : llvm::seq(count())) {
    all.push_back({kernels[i], strides[i], dilations[i], pads[i], pads[count() + i]});
  }
  return all;
}

std::int64_t SpatialAxes::slide(Window& window, std::int64_t size, PadType type,
                                bool ceil_mode) const {
  if (type == PadType::same_upper || type == PadType::same_lower) {
    window.pad_evenly(window.span(llvm::divideCeilSigned(size, window.stride)) - size, type);
  }
  const std::int64_t padded = window.low + size + window.high;
  const std::int64_t room = padded - window.span(1);
  std::int64_t positions = llvm::divideFloorSigned(room, window.stride) + 1;
  if (ceil_mode && room % window.stride != 0 && positions * window.stride < window.low + size) {
    ++positions;
  }
  if (positions < 1) {
    blame_.reject<ValueError>("the kernel spans {0} elements, but {1} has only {2} with padding",
                              window.span(1), describe(input_), padded);
  }
  return positions;
}

}  // namespace abele::detail
