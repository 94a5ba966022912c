#pragma once

#include <cstdint>

#include "ir/ops.h"

namespace abele::passes::cpu {

/// A convolution's sizes for one group, and its cut into *patches*: several whole images, or else a
/// band of one, along the first spatial axis.
struct ConvolutionTiling {
  struct Axis {
    int64_t inputs;
    int64_t outputs;
    int64_t taps;
    int64_t stride;
    int64_t dilation;
    int64_t pad_low;

    /// The padded inputs that so many outputs read.
    int64_t span(int64_t count) const { return (count - 1) * stride + (taps - 1) * dilation + 1; }
    int64_t padded() const { return std::max(span(outputs), pad_low + inputs); }
  };

  explicit ConvolutionTiling(ir::ConvolutionOp op);

  /// The product of one size over the axes from `first` on.
  int64_t product(int64_t Axis::* size, size_t first = 0) const;
  int64_t taps() const { return product(&Axis::taps); }
  int64_t bands() const { return llvm::divideCeilSigned(axes.front().outputs, band); }
  int64_t image_sets() const { return llvm::divideCeilSigned(batch, images); }
  /// Those of the output in a whole patch.
  int64_t positions() const { return images * band * product(&Axis::outputs, 1); }
  /// Whether it adds into whole padded images, as the input's gradient does. The other kinds read
  /// padded bands.
  bool scatters() const { return kind == ir::ConvolutionKind::input_grad; }
  /// The channels that vectors run along.
  int64_t vector_channels() const { return scatters() ? channels : filters; }
  /// How many channels of a padded band may be in scratch memory at once.
  int64_t most_padded_channels() const;

  ir::ConvolutionKind kind;
  int64_t batch;
  int64_t groups;
  int64_t channels;
  int64_t filters;
  /// Two or three. A convolution over one axis gets another before it, of size 1.
  llvm::SmallVector<Axis, 3> axes;
  /// In a patch. Unless `images` is 1, the band is the whole axis.
  int64_t images;
  int64_t band;
};

/// Whether the convolution emitter fills its vectors on `op`, and needs only modest scratch memory.
bool suits_convolution_emitter(ir::ConvolutionOp op);

}  // namespace abele::passes::cpu
