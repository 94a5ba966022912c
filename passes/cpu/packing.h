#pragma once

#include <cstdint>

#include "passes/codegen/loops.h"
#include "passes/codegen/pointer.h"

// Copies part of a matmul's operand into *panels*. A panel holds what one tile reads from one
// slice, step after step: `width` neighbours along the tile's side for each index of the inner
// axis.
namespace abele::passes::cpu {

struct Panels {
  codegen::Pointer memory;
  int64_t width;
  /// Steps from one panel to the next.
  int64_t depth;

  /// The panel that begins `offset` along the block's side, a multiple of `width`.
  codegen::Pointer at(codegen::Index offset) const { return memory + offset * depth; }
};

/// Packs from a [k, n] matrix. The last panel may be narrow.
void pack_columns(codegen::ArithBuilder& b, const codegen::Matrix& matrix,
                  const codegen::Span& slice, const codegen::Span& columns, const Panels& panels);

/// Packs from a [k, m] matrix. The last panel is moved back so that it is full, as its tile is.
void pack_overlapping_columns(codegen::ArithBuilder& b, const codegen::Matrix& matrix,
                              const codegen::Span& slice, const codegen::Span& columns,
                              const Panels& panels);

/// Packs from an [n, k] matrix, transposing squares of `lanes` in registers.
void pack_rows(codegen::ArithBuilder& b, const codegen::Matrix& matrix, const codegen::Span& slice,
               const codegen::Span& rows, const Panels& panels, int64_t lanes);

}  // namespace abele::passes::cpu
