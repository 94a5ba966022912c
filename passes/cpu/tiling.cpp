#include "passes/cpu/tiling.h"

#include <limits>

#include "passes/cpu/kernel.h"
#include "passes/fusion/source.h"

namespace abele::passes::cpu {
namespace {

/// Taller or wider tiles gain nothing, and would run out of address registers or code cache.
constexpr int64_t kMaxTileRows = 8;
constexpr int64_t kMaxTileVectors = 8;
/// Two multiply-add units with a latency of four cycles need this many independent sums.
constexpr int64_t kSumsInFlight = 8;

/// A longer slice pushes a tile's part of the lhs out of the first-level cache; a shorter one adds
/// to the block's partial sums more often.
constexpr int64_t kMaxSlice = 512;
/// Slices hold whole vectors, and whole trips of an unrolled loop, on any target.
constexpr int64_t kSliceUnit = 16;
/// A packed slice of the rhs takes half of a small second-level cache.
constexpr int64_t kPackedRhsBytes = 256 << 10;
constexpr int64_t kMaxBlockColumns = 256;
/// With one slice, the packed rhs serves many blocks, so they can be short and balance well.
constexpr int64_t kShortBlockRows = 64;
/// With several, each block packs again, which only many rows repay.
constexpr int64_t kMaxBlockRows = 256;
constexpr int64_t kWantedTasks = 8;

/// A rhs of this size comes from memory, and is worth reading in the order in which it lies there.
constexpr int64_t kMinStreamedBytes = 2 << 20;
/// As many rows as the hardware's prefetcher follows at once.
constexpr int64_t kStreamedSlice = 16;
/// The sums of a streamed block stay in the first-level cache, or else in the second.
constexpr int64_t kStreamedBlockSums = 16 << 10;

int64_t pieces(int64_t extent, int64_t size) { return llvm::divideCeilSigned(extent, size); }

/// Issue slots for one step of a tile along the inner axis. Loads run beside the arithmetic, so
/// they only break ties, unless there are more of them.
double step_cost(int64_t rows, int64_t vectors) {
  if (vectors == 0) return 0;
  const int64_t loads = rows + vectors;
  return static_cast<double>(std::max({rows * vectors, loads, kSumsInFlight})) +
         static_cast<double>(loads) / 4;
}

/// The rows and vectors of the cheapest tile that fits the registers.
std::pair<int64_t, int64_t> choose_tile(int64_t m, int64_t all_vectors, int64_t registers) {
  std::pair<int64_t, int64_t> best{1, 1};
  double least = std::numeric_limits<double>::infinity();
  for (int64_t vectors = 1; vectors <= std::min(kMaxTileVectors, all_vectors); ++vectors) {
    for (int64_t rows = 1; rows <= std::min(kMaxTileRows, m); ++rows) {
      // Beside the sums, a step holds its vectors of the rhs and one element of the lhs.
      if (rows * vectors + (rows > 1 ? vectors : 1) + 1 > registers) break;
      const int64_t whole_tiles = all_vectors / vectors;
      const double cost = static_cast<double>(pieces(m, rows)) *
                          (static_cast<double>(whole_tiles) * step_cost(rows, vectors) +
                           step_cost(rows, all_vectors % vectors));
      if (cost < least) {
        least = cost;
        best = {rows, vectors};
      }
    }
  }
  return best;
}

}  // namespace

int64_t multiply_adds(const ir::DotSizes& sizes, int64_t lanes) {
  const auto outputs = static_cast<uint64_t>(sizes.batch * sizes.m * pieces(sizes.n, lanes));
  constexpr uint64_t kPlenty = uint64_t{1} << 60;
  return static_cast<int64_t>(
      std::min(llvm::SaturatingMultiply<uint64_t>(outputs, sizes.k), kPlenty));
}

Tiling choose_tiling(ir::DotOp dot, const Target& target) {
  const ir::DotSizes sizes = dot.getSizes();
  const auto [batch, m, n, k] = sizes;
  const int64_t lanes = target.lanes_for(ir::bytes_of(ir::element_of(dot)));
  // Without FMA, a product needs a register of its own.
  const auto [rows, vectors] =
      choose_tile(m, pieces(n, lanes), target.vector_registers - (target.has_fma ? 0 : 1));

  Tiling tiling{.rows = {.extent = m, .tile = rows},
                .columns = {.extent = n, .tile = vectors * lanes}};
  tiling.slice =
      k <= kMaxSlice ? k : pieces(pieces(k, pieces(k, kMaxSlice)), kSliceUnit) * kSliceUnit;
  const int64_t slice_bytes = tiling.slice * ir::bytes_of(ir::element_of(dot));
  const int64_t max_columns = std::min(kMaxBlockColumns, kPackedRhsBytes / slice_bytes);
  tiling.columns.blocks = std::min(pieces(n, max_columns), tiling.columns.tiles());

  // Vectors run along the rhs's rows, so a transposed one must be packed. Otherwise packing pays
  // when the rows are far apart and many tiles read them.
  tiling.pack_rhs = dot.getTransposeRhs() || (m > 4 * rows && n > 2 * tiling.columns.tile);
  const auto is_narrow = [](mlir::Value operand) {
    return widens_on_read(operand.getDefiningOp());
  };
  tiling.pack_rhs |= is_narrow(dot.getRhs()) && m > 2 * rows;
  tiling.pack_lhs =
      dot.getTransposeLhs() && (is_narrow(dot.getLhs()) || (m > 4 * rows && k > 2 * lanes));

  // With few rows, the time goes into fetching the rhs. So blocks are wide and slices are thin.
  if (!tiling.pack_rhs && n > kMaxBlockColumns && k > kStreamedSlice &&
      ir::bytes_of(root_of(dot.getRhs())) / batch >= kMinStreamedBytes) {
    tiling.slice = kStreamedSlice;
    tiling.columns.blocks = pieces(n, std::max(kMaxBlockColumns, kStreamedBlockSums / m));
  }

  const int64_t threads = threads_worth(multiply_adds(sizes, lanes));
  tiling.rows.blocks = pieces(m, kShortBlockRows);
  if (tiling.slice < k && tiling.pack_rhs) {
    const int64_t wanted = std::min(kWantedTasks, threads);
    const int64_t others = batch * tiling.columns.blocks;
    tiling.rows.blocks =
        std::min(tiling.rows.blocks, std::max(pieces(m, kMaxBlockRows), pieces(wanted, others)));
  }
  // Cores come in even numbers, and an odd number of tasks would leave one waiting.
  if (threads > 1 && batch * tiling.columns.blocks * tiling.rows.blocks % 2 != 0) {
    Side& longer = n >= m ? tiling.columns : tiling.rows;
    longer.blocks = std::min(longer.blocks + 1, longer.tiles());
  }
  return tiling;
}

}  // namespace abele::passes::cpu
