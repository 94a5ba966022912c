#pragma once

#include <cstdint>

#include "passes/codegen/loops.h"
#include "passes/cpu/convolution_tiling.h"
#include "passes/cpu/kernel.h"

// The index arithmetic of a convolution's kernels. They work on a *padded* image in scratch memory,
// in which the input for a position of the output and a tap of the weights lies at the sum of an
// offset for each. Those come from tables, so that tiles need know nothing of the geometry.
namespace abele::passes::cpu {

/// Room for so many floats in an odd number of lines. Rows that lie this far apart fall into
/// different sets of the cache.
int64_t spread_pitch(int64_t floats);

/// Offsets that a kernel works out before its tasks.
class OffsetTable {
 public:
  OffsetTable(CpuKernel& kernel, int64_t count, llvm::function_ref<Index(Index)> offset);

  Index at(Index first, int64_t further = 0) const;

 private:
  codegen::ArithBuilder* b_;
  Pointer entries_;
};

struct Patch {
  Index group;
  codegen::Span images;
  /// Of the output, along the first spatial axis.
  codegen::Span band;
};

class Patches {
 public:
  Patches(CpuKernel& kernel, const ConvolutionTiling& tiling);

  Patch patch(Index group, Index image_set, Index band) const;
  Index positions_in(const Patch& patch) const;

  /// The elements of one channel in the padded images of a patch.
  int64_t channel_pitch() const { return channel_pitch_; }
  /// For each position of a patch, and for each tap of so many channels.
  OffsetTable tabulate_positions() const;
  OffsetTable tabulate_taps(int64_t channels) const;
  /// Where a band starts in a whole padded image.
  Index band_offset(const Patch& patch) const;

  /// The positions of a patch come in runs of this length, which lie side by side in the output.
  int64_t run_length() const;
  /// `body` gets the place of each run in the patch, and in the group's first channel of the
  /// output.
  void for_each_run(const Patch& patch, llvm::function_ref<void(Index, Index)> body) const;
  /// The same for the lines of the input, along its last axis, and their places in the padded
  /// image.
  void for_each_line(const Patch& patch, llvm::function_ref<void(Index, Index)> body) const;

  /// Fills the padded images of some channels, whose borders must be zero already.
  void pad(const Pointer& input, const Patch& patch, const codegen::Span& channels,
           const Pointer& padded) const;

 private:
  /// Where the padded image starts along the first axis, counted in the input. It may be negative.
  Index top_of(const Patch& patch) const;

  CpuKernel& kernel_;
  const ConvolutionTiling& tiling_;
  /// Of the padded images of a patch: their number, then the spatial axes.
  llvm::SmallVector<int64_t> shape_;
  llvm::SmallVector<int64_t> pitches_;
  int64_t channel_pitch_;
};

}  // namespace abele::passes::cpu
