#pragma once

#include <cstdint>

#include "ir/ops.h"
#include "passes/cpu/target.h"

namespace abele::passes::cpu {

/// How a matmul is cut up. A *tile* of the result stays in registers while it is summed. A *block*
/// of tiles is one task, which goes through the inner axis in *slices* that fit the cache.
struct Tiling {
  int64_t tile_rows;
  /// A multiple of the vector's lanes.
  int64_t tile_columns;
  int64_t block_rows;
  int64_t block_columns;
  int64_t slice;
  /// Whether each slice of an operand is first copied into the order in which tiles read it.
  bool pack_lhs;
  bool pack_rhs;
};

/// Vector multiply-adds in the whole product.
int64_t multiply_adds(const ir::DotSizes& sizes, int64_t lanes);

Tiling choose_tiling(ir::DotOp dot, const Target& target);

}  // namespace abele::passes::cpu
