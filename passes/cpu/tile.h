#pragma once

#include <cstdint>

#include "passes/cpu/kernel.h"

// The part of a product that stays in registers while it is summed. At each *step* along the inner
// axis, a tile multiplies one element of the lhs for each of its rows by vectors of the rhs.
namespace abele::passes::cpu {

/// Taller or wider tiles gain nothing, and would run out of address registers or code cache.
inline constexpr int64_t kMaxTileRows = 8;
inline constexpr int64_t kMaxTileVectors = 8;

struct Tile {
  int64_t rows;
  int64_t width;
};

/// The cheapest tile that fits the registers, for a result of m by n. It is whole vectors wide.
Tile choose_tile(int64_t m, int64_t n, int64_t lanes, codegen::CacheLevel rhs_in,
                 const Target& target);

/// One vector of a tile.
struct Cell {
  int64_t row;
  int64_t column;
  int64_t lanes;
  mlir::Value total;
};
using Cells = llvm::SmallVector<Cell>;

/// The elements of the lhs for step `first + step`, one for each row.
using LhsAt = llvm::function_ref<llvm::SmallVector<Pointer>(Index first, int64_t step)>;

/// A lhs whose element for row i at step s is at `start + s * step + i * side`.
struct Feed {
  Pointer start;
  int64_t step;
  int64_t side;
};

struct Steps {
  Index count;
  int64_t unrolled = 1;
  /// Whether that may not divide the count, which costs a second loop.
  bool has_remainder = false;
  /// For a rhs that comes from the second-level cache.
  bool prefetch_rhs = false;
  /// If given, it runs at step `first + step`, to ask for what later tiles will read.
  llvm::function_ref<void(Index first, int64_t step)> look_ahead;
};

/// `rhs` has a row for each step.
Cells emit_tile(const CpuKernel& kernel, Tile tile, const Steps& steps, LhsAt lhs,
                const Matrix& rhs);
Cells emit_tile(const CpuKernel& kernel, Tile tile, const Steps& steps, const Feed& lhs,
                const Matrix& rhs);

/// Adds `vector` to the elements at `sum`.
void add_to(codegen::ArithBuilder& b, const Pointer& sum, mlir::Value vector);

}  // namespace abele::passes::cpu
