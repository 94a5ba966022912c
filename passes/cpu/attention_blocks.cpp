#include "passes/cpu/attention_blocks.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "passes/cpu/lines.h"

namespace abele::passes::cpu {
namespace {

using codegen::Lanes;
using codegen::Span;

/// A multiple of the usual heights of tiles. With more rows, a causal block holds more hidden
/// scores; with fewer, the sums for the keys' gradients are stored too often.
constexpr int64_t kRowsPerBlock = 48;
/// The exponential of a vector of scores, and the sweeps around it.
constexpr int64_t kSoftmaxCost = 32;

}  // namespace

AttentionBlocks::AttentionBlocks(CpuKernel& kernel, const ir::Attention& attention,
                                 int64_t max_keys)
    : kernel_(kernel),
      b_(kernel.b),
      a_(attention),
      element_(ir::element_of(a_.q)),
      share_(a_.heads() / a_.groups()),
      rows_per_block_(std::min(rows(), kRowsPerBlock)),
      keys_per_block_(std::min(max_keys, round_up(a_.keys(), lanes()))) {}

int64_t AttentionBlocks::instructions(int64_t channels) const {
  return capped_product({a_.batch() * a_.groups() * rows(),
                         llvm::divideCeilSigned(a_.keys(), lanes()), channels + kSoftmaxCost});
}

Pointer AttentionBlocks::query_line(mlir::Value tensor, const Head& head, Index row) const {
  const Index query = head.batch * a_.queries() + row / share_;
  return kernel_.memory_of(tensor) +
         (query * a_.heads() + head.group * share_ + row % share_) * ir::shape_of(tensor).back();
}

Pointer AttentionBlocks::score_line(mlir::Value tensor, const Head& head, Index row) const {
  const std::array indices{head.batch, head.group * share_ + row % share_, row / share_};
  const llvm::ArrayRef<int64_t> shape = ir::shape_of(tensor);
  Index offset = 0;
  for (const auto [index, size, stride] : llvm::zip(indices, shape, ir::row_major_strides(shape))) {
    if (size > 1) offset = offset + index * stride;
  }
  return kernel_.memory_of(tensor) + offset;
}

Matrix AttentionBlocks::key_lines(mlir::Value tensor, const Head& head) const {
  const int64_t size = ir::shape_of(tensor).back();
  return {kernel_.memory_of(tensor) + (head.batch * (a_.keys() * a_.groups()) + head.group) * size,
          a_.groups() * size};
}

AttentionBlocks::Buffer AttentionBlocks::allocate(int64_t rows, int64_t columns) const {
  // The vector to spare takes stores that overhang, and spreads the rows over the cache's sets.
  const int64_t stride = round_up(columns, lanes()) + lanes();
  return {
      {kernel_.allocate_zeros(element_, (rows + kMaxTileRows) * stride), stride}, columns, rows};
}

void AttentionBlocks::copy_keys(mlir::Value tensor, const Head& head, const Span& keys,
                                const Buffer& to) const {
  const Matrix from = key_lines(tensor, head);
  codegen::for_each(b_, keys.begin, keys.end, 1, [&](Index key) {
    copy_line(kernel_, from.row(key), to.columns, to.row(key - keys.begin));
  });
}

void AttentionBlocks::transpose_keys(mlir::Value tensor, const Head& head, const Span& keys,
                                     const Buffer& to) const {
  transpose_block(kernel_, key_lines(tensor, head).from_row(keys.begin), keys,
                  Span::whole(ir::shape_of(tensor).back()), to);
}

Index AttentionBlocks::overreach(llvm::ArrayRef<Lines> factors) const {
  // The last row sees every key, so its block skips none.
  if (!a_.causal || rows() == rows_per_block_) return 0;
  codegen::Values zeros{splat(0, lanes()).value()};
  for (const Lines& lines : factors) {
    zeros = codegen::accumulate(b_, 0, lines.count, 1, zeros, [&](Index line, const auto& sums) {
      const Pointer start = lines.at(line);
      const Lanes product = sum_over_line(kernel_, lines.length, [&](Index column, int64_t width) {
        return load(start + column, width) * 0;
      });
      return codegen::Values{(product + Lanes(b_, sums.front())).value()};
    });
  }
  const Lanes is_finite = equal(sum_lanes({b_, zeros.front()}), 0);
  const mlir::Value everything = Index(a_.queries() + a_.keys()).value(b_);
  return {b_, b_.make<mlir::arith::SelectOp>(b_.make<mlir::vector::ExtractOp>(is_finite.value(), 0),
                                             Index(0).value(b_), everything)};
}

Index AttentionBlocks::key_limit(Index row) const {
  return a_.causal ? row / share_ + (1 + a_.keys() - a_.queries()) : a_.keys();
}

void AttentionBlocks::for_each_key_block(llvm::function_ref<void(const Span&)> body) const {
  codegen::for_each(b_, 0, llvm::divideCeilSigned(a_.keys(), keys_per_block_), 1,
                    [&](Index number) { body(Span::piece(number, keys_per_block_, a_.keys())); });
}

void AttentionBlocks::for_each_block(const Span& rows, const Span& keys, Index overreach,
                                     llvm::function_ref<void(const Block&)> body) const {
  codegen::for_each(b_, rows.begin, rows.end, rows_per_block_, [&](Index first) {
    const Index count = min(rows.end - first, rows_per_block_);
    const Index visible = min(key_limit(first + count - 1) + overreach, keys.end) - keys.begin;
    codegen::if_less(b_, 0, visible, [&] { body({first, count, keys, visible}); });
  });
}

Span AttentionBlocks::visible_vectors(const Block& block) const {
  const Index whole = (block.visible + (lanes() - 1)) / lanes() * lanes();
  return {block.keys.begin, min(block.keys.begin + whole, block.keys.end), a_.keys()};
}

void AttentionBlocks::multiply(const Feed& lhs, const Matrix& rhs, Index steps,
                               const Buffer& result, Index rows, Index columns, Update update,
                               double scale) const {
  const int64_t extent = round_up(result.columns, lanes());
  const Tile tile = choose_tile(rows.known().value_or(kRowsPerBlock), extent, lanes(),
                                codegen::CacheLevel::first, kernel_.target);
  const Index end = min((columns + (tile.width - 1)) / tile.width * tile.width, extent);
  const Steps inner{steps, steps.known().value_or(1) % 2 == 0 ? 2 : 1};
  // Columns are outermost, so that their part of the rhs stays in the first-level cache.
  codegen::for_each_vector(b_, {0, end, extent}, tile.width, [&](Index column, int64_t width) {
    codegen::for_each(b_, 0, rows, tile.rows, [&](Index row) {
      const Cells cells =
          emit_tile(kernel_, {tile.rows, width}, inner,
                    Feed{lhs.start + row * lhs.side, lhs.step, lhs.side}, rhs.from_column(column));
      for (const Cell& cell : cells) {
        const mlir::Value total = scale == 1 ? cell.total : (Lanes(b_, cell.total) * scale).value();
        if (update == Update::store) {
          (result.row(row) + column + (cell.row * result.stride + cell.column)).store(total);
        } else {
          const Index line = select_less(row + cell.row, rows, row + cell.row, result.spare_row);
          add_to(b_, result.row(line) + column + cell.column, total);
        }
      }
    });
  });
}

void AttentionBlocks::score(const Head& head, const Block& block, const Matrix& queries,
                            const Matrix& keys, const Buffer& scores) const {
  multiply({queries.start, 1, queries.stride}, keys, a_.key_size(), scores, block.count,
           block.visible, Update::store, a_.scale);
  const Index end = (block.visible + (lanes() - 1)) / lanes() * lanes();
  codegen::for_each(b_, 0, block.count, 1, [&](Index i) {
    const Index row = block.first + i;
    if (a_.bias || a_.mask) apply_bias_and_mask(head, row, block, scores.row(i));
    codegen::for_each(b_, max(key_limit(row) - block.keys.begin, 0), end, lanes(), [&](Index key) {
      (scores.row(i) + key).store(splat(kHiddenScore, lanes()).value());
    });
  });
}

void AttentionBlocks::apply_bias_and_mask(const Head& head, Index row, const Block& block,
                                          const Pointer& scores) const {
  codegen::for_each_vector(b_, visible_vectors(block), lanes(), [&](Index key, int64_t width) {
    const auto entries = [&](mlir::Value table) {
      const int64_t stride = ir::shape_of(table).back() == 1 ? 0 : 1;
      return load(score_line(table, head, row) + key * stride, width, stride);
    };
    const Pointer place = scores + (key - block.keys.begin);
    Lanes score = load(place, width);
    if (a_.bias) score = score + entries(a_.bias);
    if (a_.mask) score = select(entries(a_.mask), score, score.like(kHiddenScore));
    place.store(score.value());
  });
}

Lanes AttentionBlocks::splat(double number, int64_t lanes) const {
  return {b_, b_.splat(b_.getFloatAttr(element_, number), lanes)};
}

Lanes AttentionBlocks::fold(Lanes vector, llvm::function_ref<Lanes(Lanes, Lanes)> combine) const {
  for (int64_t distance = lanes() / 2; distance >= 1; distance /= 2) {
    const auto partners =
        llvm::map_to_vector(llvm::seq(lanes()), [&](int64_t lane) { return lane ^ distance; });
    vector = combine(
        vector, {b_, b_.make<mlir::vector::ShuffleOp>(vector.value(), vector.value(), partners)});
  }
  return vector;
}

Lanes AttentionBlocks::sum_lanes(Lanes vector) const {
  return fold(vector, [](Lanes x, Lanes y) { return x + y; });
}

}  // namespace abele::passes::cpu
