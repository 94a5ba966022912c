#include "passes/cpu/tile.h"

#include <limits>

#include "passes/codegen/loops.h"

namespace abele::passes::cpu {
namespace {

/// Two multiply-add units with a latency of four cycles need this many independent sums.
constexpr int64_t kSumsInFlight = 8;
/// The second-level cache delivers about this many bytes in the time of one multiply-add.
constexpr double kCacheBytesPerSlot = 10;
/// Time enough for the second-level cache to answer.
constexpr int64_t kPrefetchedSteps = 8;

/// Issue slots for one step. Loads run beside the arithmetic, so they only break ties, unless there
/// are more of them.
double step_cost(int64_t rows, int64_t vectors, double slots_per_fetch) {
  if (vectors == 0) return 0;
  const int64_t loads = rows + vectors;
  const double fetching = static_cast<double>(vectors) * slots_per_fetch;
  return std::max(static_cast<double>(std::max({rows * vectors, loads, kSumsInFlight})), fetching) +
         static_cast<double>(loads) / 4;
}

/// The hardware's prefetcher keeps up with one line for each step, but not with more.
void prefetch_step(const Pointer& step, int64_t width) {
  const int64_t line = step.elements_per_line();
  if (width < 2 * line) return;
  for (int64_t offset = 0; offset < width; offset += line) {
    (step + offset).prefetch(codegen::CacheLevel::first);
  }
}

}  // namespace

Tile choose_tile(int64_t m, int64_t n, int64_t lanes, codegen::CacheLevel rhs_in,
                 const Target& target) {
  const double fetch =
      rhs_in == codegen::CacheLevel::first ? 0 : target.vector_bytes / kCacheBytesPerSlot;
  const int64_t all_vectors = llvm::divideCeilSigned(n, lanes);
  // Without FMA, a product needs a register of its own.
  const int64_t registers = target.vector_registers - (target.has_fma ? 0 : 1);
  Tile best{1, lanes};
  double least = std::numeric_limits<double>::infinity();
  for (int64_t vectors = 1; vectors <= std::min(kMaxTileVectors, all_vectors); ++vectors) {
    for (int64_t rows = 1; rows <= std::min(kMaxTileRows, m); ++rows) {
      // Beside the sums, a step holds its vectors of the rhs and one element of the lhs.
      if (rows * vectors + (rows > 1 ? vectors : 1) + 1 > registers) break;
      const int64_t whole_tiles = all_vectors / vectors;
      const double cost = static_cast<double>(llvm::divideCeilSigned(m, rows)) *
                          (static_cast<double>(whole_tiles) * step_cost(rows, vectors, fetch) +
                           step_cost(rows, all_vectors % vectors, fetch));
      if (cost < least) {
        least = cost;
        best = {rows, vectors * lanes};
      }
    }
  }
  return best;
}

Cells emit_tile(const CpuKernel& kernel, Tile tile, const Steps& steps, LhsAt lhs,
                const Matrix& rhs) {
  codegen::ArithBuilder& b = kernel.b;
  Cells cells;
  codegen::Values zeros;
  for (int64_t row = 0; row < tile.rows; ++row) {
    for (int64_t column = 0; column < tile.width; column += kernel.lanes()) {
      cells.push_back({row, column, std::min(kernel.lanes(), tile.width - column)});
      zeros.push_back(b.splat(b.getZeroAttr(rhs.start.loaded_element()), cells.back().lanes));
    }
  }

  const auto add_step = [&](Index first, int64_t step, codegen::Values& partial) {
    const Pointer right = rhs.row(first);
    if (steps.prefetch_rhs)
      prefetch_step(right + (step + kPrefetchedSteps) * rhs.stride, tile.width);
    if (steps.look_ahead) steps.look_ahead(first, step);
    const llvm::SmallVector<Pointer> left = lhs(first, step);
    llvm::SmallDenseMap<int64_t, mlir::Value> factors;
    mlir::Value scale;
    for (auto [cell, sum] : llvm::zip_equal(cells, partial)) {
      mlir::Value& factor = factors[cell.column];
      if (!factor) factor = (right + (step * rhs.stride + cell.column)).load(cell.lanes);
      if (cell.column == 0) scale = left[cell.row].load(1);
      sum = b.multiply_add(codegen::stretch(b, scale, cell.lanes), factor, sum);
    }
  };
  const auto add_steps = [&](Index begin, Index end, int64_t unrolled,
                             const codegen::Values& sums) {
    return codegen::accumulate(b, begin, end, unrolled, sums,
                               [&](Index first, codegen::Values partial) {
                                 for (int64_t step = 0; step < unrolled; ++step)
                                   add_step(first, step, partial);
                                 return partial;
                               });
  };
  const Index whole =
      steps.has_remainder ? steps.count / steps.unrolled * steps.unrolled : steps.count;
  codegen::Values totals = add_steps(0, whole, steps.unrolled, zeros);
  if (steps.has_remainder) totals = add_steps(whole, steps.count, 1, totals);

  for (auto [cell, total] : llvm::zip_equal(cells, totals)) cell.total = total;
  return cells;
}

Cells emit_tile(const CpuKernel& kernel, Tile tile, const Steps& steps, const Feed& lhs,
                const Matrix& rhs) {
  const auto elements = [&](Index first, int64_t step) {
    const Pointer left = lhs.start + first * lhs.step;
    return llvm::map_to_vector(llvm::seq(tile.rows), [&](int64_t row) {
      return left + (step * lhs.step + row * lhs.side);
    });
  };
  return emit_tile(kernel, tile, steps, elements, rhs);
}

void add_to(codegen::ArithBuilder& b, const Pointer& sum, mlir::Value vector) {
  sum.store(emit_combine(b, ir::Reduction::sum, sum.element(), sum.load(codegen::lanes_of(vector)),
                         vector));
}

}  // namespace abele::passes::cpu
