#include "passes/cpu/convolution_tiling.h"

#include "passes/cpu/sizes.h"

namespace abele::passes::cpu {
namespace {

/// The sums of so many positions stay in the second-level cache, and repay fetching the weights.
constexpr int64_t kPatchPositions = 512;
/// With fewer channels in a group, as in a depthwise convolution, most lanes would be idle.
constexpr int64_t kMinVectorChannels = 8;
/// A patch is at least one line of the output. Longer lines, as in audio, would make few tasks.
constexpr int64_t kMaxPatchPositions = 4 * kPatchPositions;
/// The most floats in a buffer of scratch memory, of which a thread has three.
constexpr double kMaxScratchFloats = 1 << 21;
/// No tile is wider.
constexpr double kMaxTileWidth = 128;
/// A weight gradient takes at least the channels of the widest vector at once.
constexpr int64_t kMinPaddedChannels = 16;

/// The floats in one channel of a patch's padded images. Dilation can make that overflow an
/// integer.
double padded_size(const ConvolutionTiling& tiling) {
  const ConvolutionTiling::Axis& first = tiling.axes.front();
  double size = static_cast<double>(tiling.images) *
                static_cast<double>(tiling.scatters() ? first.padded() : first.span(tiling.band));
  for (const auto& axis : llvm::drop_begin(tiling.axes)) size *= static_cast<double>(axis.padded());
  return size;
}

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

int64_t ConvolutionTiling::most_padded_channels() const {
  return static_cast<int64_t>(kMaxScratchFloats / padded_size(*this));
}

bool suits_convolution_emitter(ir::ConvolutionOp op) {
  const ConvolutionTiling tiling(op);
  const double width = std::min(kMaxTileWidth, static_cast<double>(tiling.vector_channels()));
  const int64_t steps = tiling.taps() * (tiling.scatters() ? tiling.filters : tiling.channels);
  const bool images_fit = tiling.scatters() ? padded_size(tiling) * width <= kMaxScratchFloats
                                            : tiling.most_padded_channels() >=
                                                  std::min(tiling.channels, kMinPaddedChannels);
  return tiling.vector_channels() >= kMinVectorChannels && images_fit &&
         tiling.positions() <= kMaxPatchPositions &&
         static_cast<double>(steps) * width <= kMaxScratchFloats;
}

}  // namespace abele::passes::cpu
