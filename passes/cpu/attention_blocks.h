#pragma once

#include <cstdint>
#include <limits>

#include "passes/codegen/lanes.h"
#include "passes/codegen/loops.h"
#include "passes/cpu/tile.h"

// What the kernels of attention and of its gradient share. Both go through the scores in blocks
// that stay in the cache, and give each score the same bits.
//
// The queries of all heads that share their keys are the *rows* of one matrix, query after query.
// Tiles work on copies in scratch memory, which have room for whole tiles, and so need no edges.
namespace abele::passes::cpu {

class AttentionBlocks {
 public:
  /// One head of the keys, in one sequence.
  struct Head {
    Index batch;
    Index group;
  };

  /// `count` rows from `first` on, and the keys of a block that some of them may see.
  struct Block {
    Index first;
    Index count;
    codegen::Span keys;
    Index visible;
  };

  /// Rows of scratch memory that hold what belongs to some queries or keys.
  struct Buffer : Matrix {
    int64_t columns;
    /// The first past its end, which takes what a tile would add beyond the rows that it was given.
    Index spare_row;

    Buffer rows_from(Index first) const { return {from_row(first), columns, spare_row - first}; }
  };

  AttentionBlocks(CpuKernel& kernel, const ir::Attention& attention, int64_t max_keys);

  int64_t rows() const { return share_ * a_.queries(); }
  int64_t rows_per_block() const { return rows_per_block_; }
  int64_t keys_per_block() const { return keys_per_block_; }
  int64_t lanes() const { return kernel_.lanes(); }
  /// Roughly the instructions for products whose inner or outer size adds up to `channels`.
  int64_t instructions(int64_t channels) const;

  /// The head with this number, of batch * groups.
  Head head(Index number) const { return {number / a_.groups(), number % a_.groups()}; }
  /// The line that belongs to `row` in a tensor like `q`.
  Pointer query_line(mlir::Value tensor, const Head& head, Index row) const;
  /// The same in a tensor like the scores or their statistics, whose axes may have size 1.
  Pointer score_line(mlir::Value tensor, const Head& head, Index row) const;
  /// The lines of a tensor like `k`.
  Matrix key_lines(mlir::Value tensor, const Head& head) const;

  Buffer allocate(int64_t rows, int64_t columns) const;
  /// Copies `keys` of a tensor like `k` into the rows of `to`, or into its columns.
  void copy_keys(mlir::Value tensor, const Head& head, const codegen::Span& keys,
                 const Buffer& to) const;
  void transpose_keys(mlir::Value tensor, const Head& head, const codegen::Span& keys,
                      const Buffer& to) const;

  /// Lines of a tensor, and the length of each.
  struct Lines {
    Index count;
    int64_t length;
    llvm::function_ref<Pointer(Index)> at;
  };
  /// How many keys beyond their own limits rows must be taken through. A hidden score may be
  /// skipped only if what its zero would multiply is finite, so that is 0 unless `factors` hold NaN
  /// or inf.
  Index overreach(llvm::ArrayRef<Lines> factors) const;

  /// The keys before this one are visible to `row`, as far as their order goes. It may be negative.
  Index key_limit(Index row) const;
  /// The keys of a block, to the end of the last vector that has a visible one.
  codegen::Span visible_vectors(const Block& block) const;
  void for_each_key_block(llvm::function_ref<void(const codegen::Span&)> body) const;
  /// Cuts `rows` into blocks, and leaves out those that see none of `keys`.
  void for_each_block(const codegen::Span& rows, const codegen::Span& keys, Index overreach,
                      llvm::function_ref<void(const Block&)> body) const;

  enum class Update : std::uint8_t { store, add };
  /// Computes the first `rows` of `result`, up to `columns`, from as many `steps` of `rhs`.
  void multiply(const Feed& lhs, const Matrix& rhs, Index steps, const Buffer& result, Index rows,
                Index columns, Update update, double scale = 1) const;

  /// Fills `scores` in whole vectors, as far as they have visible keys.
  void score(const Head& head, const Block& block, const Matrix& queries, const Matrix& keys,
             const Buffer& scores) const;

  codegen::Lanes splat(double number, int64_t lanes) const;
  codegen::Lanes load(const Pointer& from, int64_t lanes, int64_t stride = 1) const {
    return {b_, from.load(lanes, stride)};
  }
  /// Combines the lanes of a whole vector, and leaves the result in each.
  codegen::Lanes fold(
      codegen::Lanes vector,
      llvm::function_ref<codegen::Lanes(codegen::Lanes, codegen::Lanes)> combine) const;
  codegen::Lanes sum_lanes(codegen::Lanes vector) const;

 private:
  void apply_bias_and_mask(const Head& head, Index row, const Block& block,
                           const Pointer& scores) const;

  CpuKernel& kernel_;
  codegen::ArithBuilder& b_;
  ir::Attention a_;
  mlir::Type element_;
  /// The heads of `q` for each of `k`.
  int64_t share_;
  int64_t rows_per_block_;
  int64_t keys_per_block_;
};

inline constexpr double kHiddenScore = -std::numeric_limits<double>::infinity();

}  // namespace abele::passes::cpu
