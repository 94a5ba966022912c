// A register-tiled matmul with its epilogue.
//
// Tiles leave their sums in scratch memory. Once a row of tiles is complete, the epilogue walks it
// as a map would, while it is still in the first-level cache. So the epilogue's code exists once,
// whatever the tile's shape, and streams along rows. With no epilogue, tiles store the result.

#include "passes/codegen/evaluator.h"
#include "passes/codegen/loops.h"
#include "passes/cpu/kernel.h"
#include "passes/cpu/packing.h"
#include "passes/cpu/tile.h"
#include "passes/cpu/tiling.h"

namespace abele::passes::cpu {
namespace {

using codegen::Span;

/// An epilogue's buffer this large is probably not in the second-level cache.
constexpr int64_t kMinPrefetchedBytes = 256 << 10;
/// Steps between panels, so that packing does not write them all to one set of the cache.
constexpr int64_t kPanelPadding = 4;
/// Unrolling hides the loop's own instructions, but only a large product repays compiling it.
constexpr int64_t kUnrolledSteps = 4;
constexpr int64_t kMinUnrolledWork = 1 << 20;

/// The blocks from `first` to before `end`.
Span blocks_of(const Side& side, Index first, Index end) {
  const auto start = [&](Index block) { return block * side.tiles() / side.blocks * side.tile; };
  return {start(first), min(start(end), side.extent), side.extent};
}

class ContractionEmitter {
 public:
  explicit ContractionEmitter(CpuKernel& kernel)
      : kernel_(kernel),
        b_(kernel.b),
        dot_(kernel.plan.dot),
        sizes_(dot_.getSizes()),
        tiling_(choose_tiling(dot_, kernel.target)),
        element_(ir::element_of(dot_)),
        sliced_(tiling_.slice < sizes_.k),
        has_epilogue_(kernel.plan.members.size() > 1 || kernel.fusion->getNumResults() > 1),
        sums_stride_(tiling_.columns.largest_block()),
        sums_(kernel.allocate_scratch(element_,
                                      (sliced_ ? most_rows() : tiling_.rows.tile) * sums_stride_)),
        packed_lhs_(allocate_panels(tiling_.pack_lhs, most_rows(), tiling_.rows.tile)),
        packed_rhs_(allocate_panels(tiling_.pack_rhs, sums_stride_, tiling_.columns.tile)) {
    if (!packed_lhs_ && widens_on_read(dot_.getLhs().getDefiningOp())) {
      widened_rows_ = kernel.allocate_scratch(element_, tiling_.rows.tile * tiling_.slice);
    }
  }

  void emit() {
    const int64_t row_blocks = tiling_.rows.blocks;
    const int64_t column_blocks = tiling_.columns.blocks;
    const int64_t instructions = work_of(dot_, kernel_.lanes()) +
                                 kernel_.plan.size() / kernel_.lanes() * kernel_.cost_per_vector();

    // Row blocks are innermost, so that neighbouring tasks read the same part of the rhs.
    kernel_.for_each_task(sizes_.batch * column_blocks * row_blocks, instructions, [&](Index task) {
      const Index row_block = task % row_blocks;
      const int64_t joined = tiling_.joined_blocks;
      const Index blocks_before =
          joined == 1 ? Index(0) : min(row_block, task - kernel_.first_task());
      codegen::if_equal(b_, blocks_before % joined, 0, [&] {
        const Index count =
            joined == 1 ? Index(1)
                        : min(min(row_blocks - row_block, joined), kernel_.end_task() - task);
        const Index batch = sizes_.batch == 1 ? Index(0) : task / (row_blocks * column_blocks);
        const Index column_block = task / row_blocks % column_blocks;
        emit_block({.lhs = kernel_.matrix_of(dot_.getLhs(), batch),
                    .rhs = kernel_.matrix_of(dot_.getRhs(), batch),
                    .rows_before = batch * sizes_.m,
                    .rows = blocks_of(tiling_.rows, row_block, row_block + count),
                    .columns = blocks_of(tiling_.columns, column_block, column_block + 1),
                    .predecessors = sliced_ ? Index(0) : blocks_before});
      });
    });
  }

 private:
  /// The part of the result that one task computes, or several that are joined.
  struct Block {
    /// As they are stored.
    Matrix lhs;
    Matrix rhs;
    /// Rows of the result in earlier matrices of the batch.
    Index rows_before;
    Span rows;
    Span columns;
    /// Tasks just run by this thread that have left the packed rhs ready for this one.
    Index predecessors;
  };

  int64_t most_rows() const { return tiling_.joined_blocks * tiling_.rows.largest_block(); }

  std::optional<Panels> allocate_panels(bool wanted, int64_t extent, int64_t tile) {
    if (!wanted) return std::nullopt;
    const int64_t depth = tiling_.slice + kPanelPadding;
    return Panels{kernel_.allocate_scratch(element_, extent * depth), tile, depth};
  }

  void emit_block(const Block& block) {
    codegen::for_each(b_, 0, llvm::divideCeilSigned(sizes_.k, tiling_.slice), 1, [&](Index number) {
      emit_slice(block, Span::piece(number, tiling_.slice, sizes_.k));
    });
  }

  void emit_slice(const Block& block, const Span& slice) {
    if (packed_rhs_) {
      codegen::if_equal(b_, block.predecessors, 0, [&] {
        if (dot_.getTransposeRhs()) {
          pack_rows(b_, block.rhs, slice, block.columns, *packed_rhs_, kernel_.lanes());
        } else {
          pack_columns(b_, block.rhs, slice, block.columns, *packed_rhs_);
        }
      });
    }
    if (packed_lhs_) pack_overlapping_columns(b_, block.lhs, slice, block.rows, *packed_lhs_);

    const int64_t height = tiling_.rows.tile;
    codegen::for_each(b_, block.rows.begin, block.rows.end, height, [&](Index row) {
      // The last tile moves up to be whole, and repeats some rows, which the epilogue skips.
      const Index top = sizes_.m % height == 0 ? row : min(row, sizes_.m - height);
      const Pointer sums = sums_ + (sliced_ ? (row - block.rows.begin) * sums_stride_ : 0);
      const Feed lhs = lhs_feed(block, slice, row, top);

      codegen::for_each_vector(
          b_, block.columns, tiling_.columns.tile, [&](Index column, int64_t width) {
            if (has_epilogue_) {
              codegen::if_equal(b_, slice.end, sizes_.k,
                                [&] { prefetch_epilogue(block.rows_before + top, column, width); });
            }
            const auto look_ahead = [&](Index first, int64_t step) {
              if (tiling_.prefetch_rhs)
                prefetch_next_slice(block, slice.end + first, step, row, column);
            };
            const Cells totals = emit_tile(kernel_, {height, width}, steps_of(slice, look_ahead),
                                           lhs, rhs_feed(block, slice, column));
            store_tile(totals, slice, sums + (column - block.columns.begin),
                       (block.rows_before + top) * sizes_.n + column);
          });
      if (!has_epilogue_) return;
      codegen::if_equal(b_, slice.end, sizes_.k, [&] {
        codegen::for_each(b_, row, top + height, 1, [&](Index done) {
          emit_epilogue(kernel_, block.rows_before + done, block.columns,
                        sums + (done - top) * sums_stride_);
        });
      });
    });
  }

  Feed lhs_feed(const Block& block, const Span& slice, Index row, Index top) {
    if (packed_lhs_) return {packed_lhs_->at(row - block.rows.begin), tiling_.rows.tile, 1};
    if (dot_.getTransposeLhs()) return {block.lhs.row(slice.begin) + top, block.lhs.stride, 1};
    if (!widened_rows_) return {block.lhs.row(top) + slice.begin, 1, block.lhs.stride};
    // A tile reads these one element at a time, which would waste the conversion's lanes.
    codegen::for_each(b_, 0, tiling_.rows.tile, 1, [&](Index i) {
      codegen::for_each_vector(b_, slice, kernel_.lanes(), [&](Index step, int64_t lanes) {
        (*widened_rows_ + i * tiling_.slice + (step - slice.begin))
            .store((block.lhs.row(top + i) + step).load(lanes));
      });
    });
    return {*widened_rows_, 1, tiling_.slice};
  }

  Matrix rhs_feed(const Block& block, const Span& slice, Index column) const {
    if (packed_rhs_) return {packed_rhs_->at(column - block.columns.begin), tiling_.columns.tile};
    return block.rhs.from_row(slice.begin).from_column(column);
  }

  Steps steps_of(const Span& slice, llvm::function_ref<void(Index, int64_t)> look_ahead) const {
    const bool unroll = multiply_adds(sizes_, kernel_.lanes()) >= kMinUnrolledWork;
    return {.count = slice.end - slice.begin,
            .unrolled = unroll ? kUnrolledSteps : 1,
            .has_remainder = unroll && sizes_.k % kUnrolledSteps != 0,
            .prefetch_rhs = unroll && packed_rhs_,
            .look_ahead = look_ahead};
  }

  /// After the last slice comes the next matrix. The rows of tiles take turns at a step's lines.
  void prefetch_next_slice(const Block& block, Index first, int64_t step, Index row,
                           Index column) const {
    const int64_t line = block.rhs.start.elements_per_line();
    const int64_t lines = llvm::divideCeilSigned(tiling_.columns.tile, line);
    const int64_t each = llvm::divideCeilSigned(lines, tiling_.rows.tiles() / tiling_.rows.blocks);
    const Index turn = (row - block.rows.begin) / tiling_.rows.tile * each % lines;
    const Pointer start = block.rhs.from_column(column + turn * line).row(first);
    for (int64_t i = 0; i < each; ++i) (start + (step * block.rhs.stride + i * line)).prefetch();
  }

  /// Adds a tile to the `sums` of the earlier slices. `corner` is its offset in the result.
  void store_tile(const Cells& cells, const Span& slice, const Pointer& sums, Index corner) {
    const auto store = [&](const Pointer& destination, int64_t stride, bool is_first) {
      for (const auto [row, column, lanes, total] : cells) {
        (destination + (row * stride + column))
            .store(is_first
                       ? total
                       : emit_combine(b_, ir::Reduction::sum, element_,
                                      (sums + (row * sums_stride_ + column)).load(lanes), total));
      }
    };
    const auto keep = [&] {
      codegen::if_equal(
          b_, slice.begin, 0, [&] { store(sums, sums_stride_, /*is_first=*/true); },
          [&] { store(sums, sums_stride_, /*is_first=*/false); });
    };
    if (has_epilogue_) return keep();
    // Where the last tile repeats rows, they get the same bits again.
    const Pointer result = kernel_.output(*kernel_.outputs(Level::element).front()) + corner;
    codegen::if_equal(b_, slice.end, sizes_.k, [&] { store(result, sizes_.n, !sliced_); }, keep);
  }

  /// Asks for the lines that the epilogue will touch for a tile, which then arrive while it is
  /// summed.
  void prefetch_epilogue(Index top, Index column, int64_t width) {
    const auto prefetch = [&](const Pointer& buffer, mlir::Value tensor) {
      if (ir::count_of(tensor) != kernel_.plan.size() || ir::bytes_of(tensor) < kMinPrefetchedBytes)
        return;
      const Pointer corner = buffer + top * sizes_.n + column;
      const int64_t line = buffer.elements_per_line();
      for (int64_t row = 0; row < tiling_.rows.tile; ++row) {
        for (int64_t offset = 0; offset < width; offset += line)
          (corner + (row * sizes_.n + offset)).prefetch();
      }
    };
    for (const mlir::Value input : kernel_.body().getArguments()) {
      if (input != root_of(dot_.getLhs()) && input != root_of(dot_.getRhs()))
        prefetch(kernel_.input(input), input);
    }
    for (mlir::OpOperand* output : kernel_.outputs(Level::element))
      prefetch(kernel_.output(*output), output->get());
  }

  CpuKernel& kernel_;
  codegen::ArithBuilder& b_;
  ir::DotOp dot_;
  ir::DotSizes sizes_;
  Tiling tiling_;
  mlir::Type element_;
  bool sliced_;
  bool has_epilogue_;
  int64_t sums_stride_;
  /// A row of tiles or, if the inner axis is sliced, a whole block.
  Pointer sums_;
  std::optional<Panels> packed_lhs_;
  std::optional<Panels> packed_rhs_;
  /// One tile's part of a narrow lhs that is not packed.
  std::optional<Pointer> widened_rows_;
};

}  // namespace

void emit_epilogue(CpuKernel& kernel, Index row, const Span& columns, const Pointer& sums) {
  codegen::for_each_vector(kernel.b, columns, kernel.lanes(), [&](Index column, int64_t lanes) {
    codegen::Evaluator element(kernel, {{row, column}, lanes});
    element.bind(kernel.plan.dot->getResult(0), (sums + (column - columns.begin)).load(lanes));
    element.store_outputs();
  });
}

void emit_contraction(CpuKernel& kernel) {
  has_few_rows(kernel.plan.dot) ? emit_few_rows(kernel) : ContractionEmitter(kernel).emit();
}

}  // namespace abele::passes::cpu
