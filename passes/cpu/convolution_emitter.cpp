// Convolutions and their gradients, as register-tiled products.
//
// Tensors keep their channels first, but vectors run along the channels. So each task transposes
// what it reads or writes while that is in the cache, and no tensor is stored in a second layout.

#include <numeric>

#include "passes/cpu/convolution_patches.h"
#include "passes/cpu/lines.h"
#include "passes/cpu/tile.h"
#include "passes/cpu/tiling.h"

namespace abele::passes::cpu {
namespace {

using codegen::Span;
using Axis = ConvolutionTiling::Axis;

/// A slice of the rhs stays in the first-level cache while the tiles pass over it.
constexpr int64_t kSliceBytes = 20 << 10;
/// With more, the lhs would crowd a narrow slice out.
constexpr int64_t kMaxSliceSteps = 160;
/// The rows of a weight gradient that share one transposed patch of the output's gradient.
constexpr int64_t kRowsPerWeightBlock = 256;
constexpr int64_t kMaxUnrolledSteps = 4;

/// What the three kinds have in common.
class ConvolutionEmitter {
 protected:
  /// `rows` is the height of the product that a task tiles.
  ConvolutionEmitter(CpuKernel& kernel, ir::ConvolutionOp op, const ConvolutionTiling& tiling,
                     int64_t rows)
      : kernel_(kernel),
        b_(kernel.b),
        tiling_(tiling),
        taps_(tiling.taps()),
        patches_(kernel, tiling),
        tile_(choose_tile(rows, tiling.vector_channels(), kernel.lanes(),
                          codegen::CacheLevel::first, kernel.target)),
        blocks_(llvm::divideCeilSigned(tiling.vector_channels(), tile_.width)),
        slice_steps_(
            std::min(kMaxSliceSteps, kSliceBytes / (tile_.width * ir::bytes_of(b_.getF32Type())))),
        x_(kernel.memory_of(op.getX())),
        w_(kernel.memory_of(op.getW())),
        y_(kernel.memory_of(op.getY())),
        positions_(patches_.tabulate_positions()) {}

  void for_each_task(int64_t count, llvm::function_ref<void(Index)> body) {
    const int64_t steps = tiling_.channels * tiling_.filters / tiling_.vector_channels() * taps_;
    const ir::DotSizes product{tiling_.batch * tiling_.groups, tiling_.product(&Axis::outputs),
                               tiling_.vector_channels(), steps};
    kernel_.for_each_task(count, multiply_adds(product, kernel_.lanes()), body);
  }

  /// Runs `body` unless this thread has just run a task with the same `task / period`.
  void once_in(int64_t period, Index task, codegen::Branch body) {
    codegen::if_equal(b_, min(task % period, task - kernel_.first_task()), 0, body);
  }

  /// Lines as wide as a tile, with room for the last tile's overhang.
  Matrix allocate_lines(int64_t count) {
    return {kernel_.allocate_zeros(b_.getF32Type(), (count + tile_.rows) * tile_.width),
            tile_.width};
  }

  /// The vectors' channels in one block.
  Span block(Index number) const {
    return Span::piece(number, tile_.width, tiling_.vector_channels());
  }

  /// Calls `body` with the tile for `block`, which is narrower for the last.
  void with_tile(const Span& block, llvm::function_ref<void(Tile)> body) {
    codegen::for_each_vector(b_, block, tile_.width, [&](Index, int64_t width) {
      body({tile_.rows, round_up(width, kernel_.lanes())});
    });
  }

  /// Cuts an axis into slices of at most `size`, with so many steps for each index.
  void for_each_slice(Index extent, int64_t size, int64_t steps_each, int64_t known_factor,
                      llvm::function_ref<void(const Span&, const Steps&)> body) {
    int64_t unrolled = kMaxUnrolledSteps;
    while (std::gcd(size, known_factor) * steps_each % unrolled != 0) --unrolled;
    codegen::for_each(b_, 0, extent, size, [&](Index begin) {
      const Index end = min(begin + size, extent);
      body({begin, end, 0}, {(end - begin) * steps_each, unrolled});
    });
  }

  /// Adds to `sums` the product with `rhs` of the matrix whose element (i, s) lies in `padded` at
  /// entry i of `by_row` plus entry `first_step + s` of `by_step`.
  void add_product(Tile tile, const Pointer& padded, const OffsetTable& by_row, Index rows,
                   const OffsetTable& by_step, Index first_step, const Steps& steps,
                   const Matrix& rhs, const Matrix& sums) {
    codegen::for_each(b_, 0, rows, tile.rows, [&](Index top) {
      const auto starts = llvm::map_to_vector(llvm::seq(tile.rows), [&](int64_t row) {
        return padded + by_row.at(min(top + row, rows - 1));
      });
      const auto lhs = [&](Index first, int64_t step) {
        const Index offset = by_step.at(first_step + first, step);
        return llvm::map_to_vector(starts, [&](const Pointer& start) { return start + offset; });
      };
      for (const Cell& cell : emit_tile(kernel_, tile, steps, lhs, rhs)) {
        add_to(b_, sums.row(top) + (cell.row * sums.stride + cell.column), cell.total);
      }
    });
  }

  /// The filters of a group, from `first` on.
  Matrix filters_from(Index group, Index first) const {
    return Matrix{w_, tiling_.channels * taps_}.from_row(group * tiling_.filters + first);
  }

  Matrix output_from(Index run, Index filter) const {
    return Matrix{y_ + run, tiling_.product(&Axis::outputs)}.from_row(filter);
  }

  CpuKernel& kernel_;
  codegen::ArithBuilder& b_;
  const ConvolutionTiling& tiling_;
  int64_t taps_;
  Patches patches_;
  Tile tile_;
  int64_t blocks_;
  int64_t slice_steps_;
  Pointer x_;
  Pointer w_;
  Pointer y_;
  OffsetTable positions_;
};

/// A task sums a block of filters over a patch: positions by filters, over channels and taps.
class ForwardEmitter : ConvolutionEmitter {
 public:
  ForwardEmitter(CpuKernel& kernel, ir::ConvolutionOp op, const ConvolutionTiling& tiling)
      : ConvolutionEmitter(kernel, op, tiling, tiling.positions()),
        slice_(std::clamp<int64_t>(slice_steps_ / taps_, 1,
                                   std::min(tiling.channels, tiling.most_padded_channels()))),
        steps_(patches_.tabulate_taps(slice_)),
        padded_(kernel.allocate_zeros(b_.getF32Type(), slice_ * patches_.channel_pitch())),
        weights_(allocate_lines(tiling.channels * taps_)),
        sums_(allocate_lines(tiling.positions())) {}

  void emit() {
    const int64_t patches = tiling_.image_sets() * tiling_.bands();
    for_each_task(tiling_.groups * blocks_ * patches, [&](Index task) {
      const Index group = task / (blocks_ * patches);
      const Span filters = block(task / patches % blocks_);
      once_in(patches, task, [&] {
        transpose_block(kernel_, filters_from(group, filters.begin), filters,
                        Span::whole(tiling_.channels * taps_), weights_);
      });
      emit_patch(patches_.patch(group, task % patches / tiling_.bands(), task % tiling_.bands()),
                 filters);
    });
  }

 private:
  void emit_patch(const Patch& patch, const Span& filters) {
    clear_line(kernel_, sums_.start, (tiling_.positions() + tile_.rows) * sums_.stride);
    for_each_slice(tiling_.channels, slice_, taps_, tiling_.channels,
                   [&](const Span& channels, const Steps& steps) {
                     patches_.pad(x_, patch, channels, padded_);
                     with_tile(filters, [&](Tile tile) {
                       add_product(tile, padded_, positions_, patches_.positions_in(patch), steps_,
                                   0, steps, weights_.from_row(channels.begin * taps_), sums_);
                     });
                   });
    patches_.for_each_run(patch, [&](Index position, Index run) {
      transpose_block(kernel_, sums_.from_row(position), Span::whole(patches_.run_length()),
                      filters, output_from(run, filters.begin));
    });
  }

  /// In channels.
  int64_t slice_;
  OffsetTable steps_;
  Pointer padded_;
  Matrix weights_;
  Matrix sums_;
};

/// A task sums a block of the weights over all patches: channels and taps by filters, over
/// positions.
class WeightGradEmitter : ConvolutionEmitter {
 public:
  WeightGradEmitter(CpuKernel& kernel, ir::ConvolutionOp op, const ConvolutionTiling& tiling)
      : ConvolutionEmitter(kernel, op, tiling, channels_per_task(kernel, tiling) * tiling.taps()),
        channels_(channels_per_task(kernel, tiling)),
        rows_(patches_.tabulate_taps(channels_)),
        padded_(kernel.allocate_zeros(b_.getF32Type(), channels_ * patches_.channel_pitch())),
        grads_(allocate_lines(tiling.positions())),
        sums_(allocate_lines(channels_ * taps_)) {}

  void emit() {
    const int64_t pieces = llvm::divideCeilSigned(tiling_.channels, channels_);
    for_each_task(tiling_.groups * blocks_ * pieces, [&](Index task) {
      const Index group = task / (blocks_ * pieces);
      const Span filters = block(task / pieces % blocks_);
      const Span channels = Span::piece(task % pieces, channels_, tiling_.channels);
      clear_line(kernel_, sums_.start, (channels_ * taps_ + tile_.rows) * sums_.stride);
      codegen::for_each(b_, 0, tiling_.image_sets() * tiling_.bands(), 1, [&](Index number) {
        add_patch(patches_.patch(group, number / tiling_.bands(), number % tiling_.bands()),
                  channels, filters);
      });
      const Span rows{channels.begin * taps_, channels.end * taps_, channels.extent * taps_};
      transpose_block(kernel_, sums_, rows, filters,
                      filters_from(group, filters.begin).from_column(rows.begin));
    });
  }

 private:
  /// Their taps fill whole vectors, unless they are all.
  static int64_t channels_per_task(const CpuKernel& kernel, const ConvolutionTiling& tiling) {
    const int64_t unit = kernel.lanes() / std::gcd(kernel.lanes(), tiling.taps());
    const int64_t wanted =
        round_up(llvm::divideCeilSigned(kRowsPerWeightBlock, tiling.taps()), unit);
    return std::min(
        {tiling.channels, wanted, std::max(unit, tiling.most_padded_channels() / unit * unit)});
  }

  void add_patch(const Patch& patch, const Span& channels, const Span& filters) {
    patches_.pad(x_, patch, channels, padded_);
    patches_.for_each_run(patch, [&](Index position, Index run) {
      transpose_block(kernel_, output_from(run, filters.begin), filters,
                      Span::whole(patches_.run_length()), grads_.from_row(position));
    });
    for_each_slice(patches_.positions_in(patch), slice_steps_, 1, patches_.run_length(),
                   [&](const Span& slice, const Steps& steps) {
                     with_tile(filters, [&](Tile tile) {
                       add_product(tile, padded_, rows_, (channels.end - channels.begin) * taps_,
                                   positions_, slice.begin, steps, grads_.from_row(slice.begin),
                                   sums_);
                     });
                   });
  }

  int64_t channels_;
  OffsetTable rows_;
  Pointer padded_;
  Matrix grads_;
  Matrix sums_;
};

/// A task makes a block of channels of some images. For each tap it multiplies positions by
/// channels, over filters, and adds that where the tap reads. So a stride needs no special care.
class InputGradEmitter : ConvolutionEmitter {
 public:
  InputGradEmitter(CpuKernel& kernel, ir::ConvolutionOp op, const ConvolutionTiling& tiling)
      : ConvolutionEmitter(kernel, op, tiling, tiling.positions()),
        slice_(even_piece(tiling.filters, slice_steps_)),
        tap_offsets_(patches_.tabulate_taps(1)),
        weights_(allocate_lines(taps_ * tiling.filters)),
        grads_(allocate_grads()),
        sums_(allocate_lines(patches_.channel_pitch())) {}

  void emit() {
    const int64_t sets = tiling_.image_sets();
    for_each_task(tiling_.groups * blocks_ * sets, [&](Index task) {
      const Index group = task / (blocks_ * sets);
      const Span channels = block(task / sets % blocks_);
      once_in(sets, task, [&] { pack_weights(group, channels); });
      clear_line(kernel_, sums_.start, (patches_.channel_pitch() + 1) * sums_.stride);
      codegen::for_each(b_, 0, tiling_.bands(), 1, [&](Index band) {
        add_patch(patches_.patch(group, task % sets, band), channels);
      });
      patches_.for_each_line(patches_.patch(group, task % sets, 0), [&](Index place, Index line) {
        transpose_block(kernel_, sums_.from_row(place), Span::whole(tiling_.axes.back().inputs),
                        channels,
                        Matrix{x_ + line, tiling_.product(&Axis::inputs)}.from_row(channels.begin));
      });
    });
  }

 private:
  Matrix allocate_grads() {
    const int64_t pitch = spread_pitch(tiling_.positions() + tile_.rows);
    return {kernel_.allocate_zeros(b_.getF32Type(), slice_ * pitch), pitch};
  }

  /// To [taps, filters, channels].
  void pack_weights(Index group, const Span& channels) {
    codegen::for_each(b_, 0, tiling_.filters, 1, [&](Index filter) {
      transpose_block(
          kernel_, Matrix{filters_from(group, filter).start, taps_}.from_row(channels.begin),
          channels, Span::whole(taps_), {weights_.row(filter), tiling_.filters * weights_.stride});
    });
  }

  void add_patch(const Patch& patch, const Span& channels) {
    for_each_slice(tiling_.filters, slice_, 1, tiling_.filters,
                   [&](const Span& filters, const Steps& steps) {
                     codegen::for_each(b_, filters.begin, filters.end, 1, [&](Index filter) {
                       patches_.for_each_run(patch, [&](Index position, Index run) {
                         copy_line(kernel_, output_from(run, filter).start, patches_.run_length(),
                                   grads_.row(filter - filters.begin) + position);
                       });
                     });
                     with_tile(channels, [&](Tile tile) {
                       codegen::for_each(b_, 0, taps_, 1, [&](Index tap) {
                         add_tap(tile, patch, tap, steps,
                                 weights_.from_row(tap * tiling_.filters + filters.begin));
                       });
                     });
                   });
  }

  void add_tap(Tile tile, const Patch& patch, Index tap, const Steps& steps, const Matrix& rhs) {
    const Index corner = patches_.band_offset(patch) + tap_offsets_.at(tap);
    const Index count = patches_.positions_in(patch);
    codegen::for_each(b_, 0, count, tile.rows, [&](Index top) {
      const Cells cells =
          emit_tile(kernel_, tile, steps, Feed{grads_.start + top, grads_.stride, 1}, rhs);
      // Rows beyond the patch go to a line past the images, which is never read.
      const auto lines = llvm::map_to_vector(llvm::seq(tile.rows), [&](int64_t row) {
        const Index place = corner + positions_.at(min(top + row, count - 1));
        return sums_.row(select_less(top + row, count, place, patches_.channel_pitch()));
      });
      for (const Cell& cell : cells) add_to(b_, lines[cell.row] + cell.column, cell.total);
    });
  }

  /// In filters.
  int64_t slice_;
  OffsetTable tap_offsets_;
  Matrix weights_;
  /// A slice of the output's gradient over a patch.
  Matrix grads_;
  /// The padded images, with their channels last.
  Matrix sums_;
};

}  // namespace

void emit_convolution(CpuKernel& kernel, ir::ConvolutionOp op) {
  const ConvolutionTiling tiling(op);
  switch (tiling.kind) {
    case ir::ConvolutionKind::forward: return ForwardEmitter(kernel, op, tiling).emit();
    case ir::ConvolutionKind::input_grad: return InputGradEmitter(kernel, op, tiling).emit();
    case ir::ConvolutionKind::weight_grad: return WeightGradEmitter(kernel, op, tiling).emit();
  }
}

}  // namespace abele::passes::cpu
