#include "passes/cpu/convolution_patches.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "passes/cpu/lines.h"

namespace abele::passes::cpu {
namespace {

using codegen::Span;
using Axis = ConvolutionTiling::Axis;

constexpr int64_t kFloatsPerLine = codegen::kCacheLineBytes / sizeof(float);

}  // namespace

int64_t spread_pitch(int64_t floats) {
  return (llvm::divideCeilSigned(floats, kFloatsPerLine) | 1) * kFloatsPerLine;
}

OffsetTable::OffsetTable(CpuKernel& kernel, int64_t count, llvm::function_ref<Index(Index)> offset)
    : b_(&kernel.b), entries_(kernel.allocate_scratch(b_->getI64Type(), count)) {
  codegen::for_each(*b_, 0, count, 1, [&](Index i) {
    const mlir::Value entry = offset(i).value(*b_);
    (entries_ + i)
        .store(
            b_->make<mlir::vector::BroadcastOp>(mlir::VectorType::get(1, entry.getType()), entry));
  });
}

Index OffsetTable::at(Index first, int64_t further) const {
  return codegen::index_in(*b_, (entries_ + first + further).load(1), 0, entries_.element());
}

Patches::Patches(CpuKernel& kernel, const ConvolutionTiling& tiling)
    : kernel_(kernel), tiling_(tiling), shape_{tiling.images} {
  for (const Axis& axis : tiling.axes) shape_.push_back(axis.padded());
  if (!tiling.scatters()) shape_[1] = tiling.axes.front().span(tiling.band);
  pitches_ = ir::row_major_strides(shape_);
  channel_pitch_ = spread_pitch(llvm::product_of(shape_));
}

Patch Patches::patch(Index group, Index image_set, Index band) const {
  return {group, Span::piece(image_set, tiling_.images, tiling_.batch),
          Span::piece(band, tiling_.band, tiling_.axes.front().outputs)};
}

Index Patches::positions_in(const Patch& patch) const {
  const auto length = [](const Span& span, int64_t size) {
    return span.extent % size == 0 ? Index(size) : span.end - span.begin;
  };
  return length(patch.images, tiling_.images) * length(patch.band, tiling_.band) *
         tiling_.product(&Axis::outputs, 1);
}

OffsetTable Patches::tabulate_positions() const {
  return {kernel_, tiling_.positions(), [&](Index position) {
            Index offset = 0;
            for (const size_t i : llvm::reverse(llvm::seq(tiling_.axes.size()))) {
              const int64_t size = i == 0 ? tiling_.band : tiling_.axes[i].outputs;
              offset = offset + position % size * (tiling_.axes[i].stride * pitches_[i + 1]);
              position = position / size;
            }
            return offset + position * pitches_.front();
          }};
}

OffsetTable Patches::tabulate_taps(int64_t channels) const {
  return {kernel_, channels * tiling_.taps(), [&](Index tap) {
            Index offset = 0;
            for (const size_t i : llvm::reverse(llvm::seq(tiling_.axes.size()))) {
              const Axis& axis = tiling_.axes[i];
              offset = offset + tap % axis.taps * (axis.dilation * pitches_[i + 1]);
              tap = tap / axis.taps;
            }
            return offset + tap * channel_pitch_;
          }};
}

Index Patches::band_offset(const Patch& patch) const {
  return patch.band.begin * (tiling_.axes.front().stride * pitches_[1]);
}

int64_t Patches::run_length() const {
  const int64_t across = tiling_.product(&Axis::outputs, 1);
  return tiling_.axes.front().outputs % tiling_.band == 0 ? tiling_.band * across : across;
}

void Patches::for_each_run(const Patch& patch, llvm::function_ref<void(Index, Index)> body) const {
  const int64_t across = tiling_.product(&Axis::outputs, 1);
  codegen::for_each(kernel_.b, patch.images.begin, patch.images.end, 1, [&](Index image) {
    const Index channel = (image * tiling_.groups + patch.group) * tiling_.filters;
    codegen::for_each(
        kernel_.b, patch.band.begin, patch.band.end, run_length() / across, [&](Index row) {
          body(((image - patch.images.begin) * tiling_.band + (row - patch.band.begin)) * across,
               channel * tiling_.product(&Axis::outputs) + row * across);
        });
  });
}

Index Patches::top_of(const Patch& patch) const {
  const Axis& axis = tiling_.axes.front();
  return (tiling_.scatters() ? Index(0) : patch.band.begin * axis.stride) - axis.pad_low;
}

void Patches::for_each_line(const Patch& patch, llvm::function_ref<void(Index, Index)> body) const {
  codegen::ArithBuilder& b = kernel_.b;
  const Index top = top_of(patch);
  const Axis& last = tiling_.axes.back();
  const bool has_middle = tiling_.axes.size() == 3;
  const int64_t lines = has_middle ? tiling_.axes[1].inputs : 1;
  const int64_t corner = (has_middle ? tiling_.axes[1].pad_low * pitches_[2] : 0) + last.pad_low;

  codegen::for_each(b, patch.images.begin, patch.images.end, 1, [&](Index image) {
    const Index channel = (image * tiling_.groups + patch.group) * tiling_.channels;
    const Index end = min(top + shape_[1], tiling_.axes.front().inputs);
    codegen::for_each(b, max(top, 0), end, 1, [&](Index row) {
      codegen::for_each(b, 0, lines, 1, [&](Index line) {
        body((image - patch.images.begin) * pitches_[0] + (row - top) * pitches_[1] +
                 line * shape_.back() + corner,
             channel * tiling_.product(&Axis::inputs) + (row * lines + line) * last.inputs);
      });
    });
  });
}

void Patches::pad(const Pointer& input, const Patch& patch, const Span& channels,
                  const Pointer& padded) const {
  codegen::ArithBuilder& b = kernel_.b;
  codegen::for_each(b, channels.begin, channels.end, 1, [&](Index channel) {
    const Pointer from = input + channel * tiling_.product(&Axis::inputs);
    const Pointer to = padded + (channel - channels.begin) * channel_pitch_;
    for_each_line(patch, [&](Index place, Index line) {
      copy_line(kernel_, from + line, tiling_.axes.back().inputs, to + place);
    });
    if (tiling_.bands() == 1) return;

    // Where this band overhangs the image, another may have left its values.
    const auto clear = [&](Index row) { clear_line(kernel_, to + row * pitches_[1], pitches_[1]); };
    const Index top = top_of(patch);
    codegen::for_each(b, 0, Index(0) - top, 1, clear);
    codegen::for_each(b, max(Index(tiling_.axes.front().inputs) - top, 0), shape_[1], 1, clear);
  });
}

}  // namespace abele::passes::cpu
