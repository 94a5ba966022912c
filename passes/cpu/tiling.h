#pragma once

#include <cstdint>

#include "ir/ops.h"
#include "passes/cpu/target.h"

namespace abele::passes::cpu {

/// One side of a matmul's result, cut into blocks of whole tiles that differ by one tile at most.
struct Side {
  int64_t extent;
  int64_t tile;
  int64_t blocks;

  int64_t tiles() const { return llvm::divideCeilSigned(extent, tile); }
  int64_t largest_block() const { return llvm::divideCeilSigned(tiles(), blocks) * tile; }
};

/// How a matmul is cut up. A *tile* of the result stays in registers while it is summed. A *block*
/// of tiles is one task, which goes through the inner axis in *slices* that fit the cache.
struct Tiling {
  Side rows;
  /// Its tile is a multiple of the vector's lanes.
  Side columns;
  int64_t slice;
  /// A thread takes up to this many neighbouring blocks of rows as one, and packs the rhs once.
  int64_t joined_blocks = 1;
  /// Whether each slice of an operand is first copied into the order in which tiles read it.
  bool pack_lhs;
  bool pack_rhs;
  /// Whether tiles ask for the next slice of the rhs while they work on one.
  bool prefetch_rhs;
};

/// Vector multiply-adds in the whole product.
int64_t multiply_adds(const ir::DotSizes& sizes, int64_t lanes);

/// Roughly the instructions that it takes, with those that wait for its operands.
int64_t work_of(ir::DotOp dot, int64_t lanes);

/// Whether so few rows meet a transposed rhs that vectors had best run along the inner axis.
bool has_few_rows(ir::DotOp dot);

Tiling choose_tiling(ir::DotOp dot, const Target& target);

}  // namespace abele::passes::cpu
