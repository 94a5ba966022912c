#include "passes/cpu/convolution_tiling.h"

#include "passes/cpu/sizes.h"

namespace abele::passes::cpu {
namespace {

/// The sums of so many positions stay in the second-level cache, and repay fetching the weights.
constexpr int64_t kPatchPositions = 512;
/// With fewer channels in a group, as in a depthwise convolution, most lanes would be idle.
constexpr int64_t kMinVectorChannels = 8;
/// The most lines that a buffer in scratch memory may have, each as wide as a tile.
constexpr double kMaxScratchLines = 1 << 15;
/// A line of that size holds about this many elements of a padded input.
constexpr double kElementsPerLine = 32;

}  // namespace

ConvolutionTiling::ConvolutionTiling(ir::ConvolutionOp op)
    : kind(op.getKind()),
      batch(ir::shape_of(op.getX())[0]),
      groups(op.getGroupsAttr().getInt()),
      channels(ir::shape_of(op.getX())[1] / groups),
      filters(ir::shape_of(op.getY())[1] / groups) {
  if (op.getStrides().size() == 1) axes.push_back({1, 1, 1, 1, 1, 0});
  for (const auto [inputs, outputs, taps, stride, dilation, pad_low] :
       llvm::zip_equal(ir::shape_of(op.getX()).drop_front(2), ir::shape_of(op.getY()).drop_front(2),
                       ir::shape_of(op.getW()).drop_front(2), op.getStrides(), op.getDilations(),
                       op.getPadLow())) {
    axes.push_back({inputs, outputs, taps, stride, dilation, pad_low});
  }
  images = even_piece(batch, kPatchPositions / product(&Axis::outputs));
  band = even_piece(axes.front().outputs, kPatchPositions / product(&Axis::outputs, 1));
}

int64_t ConvolutionTiling::product(int64_t Axis::* size, size_t first) const {
  int64_t result = 1;
  for (const Axis& axis : llvm::drop_begin(axes, first)) result *= axis.*size;
  return result;
}

bool suits_convolution_emitter(ir::ConvolutionOp op) {
  const ConvolutionTiling tiling(op);
  const bool scatters = tiling.kind == ir::ConvolutionKind::input_grad;
  const ConvolutionTiling::Axis& first = tiling.axes.front();
  // Dilation can make this too large for an integer.
  auto padded = static_cast<double>(tiling.images) *
                static_cast<double>(scatters ? first.padded() : first.span(tiling.band));
  for (const auto& axis : llvm::drop_begin(tiling.axes))
    padded *= static_cast<double>(axis.padded());
  const int64_t weights = tiling.taps() * (scatters ? tiling.filters : tiling.channels);
  return tiling.vector_channels() >= kMinVectorChannels &&
         std::max({scatters ? padded : padded / kElementsPerLine, static_cast<double>(weights),
                   static_cast<double>(tiling.positions())}) <= kMaxScratchLines;
}

}  // namespace abele::passes::cpu
