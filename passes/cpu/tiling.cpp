#include "passes/cpu/tiling.h"

#include "passes/cpu/tile.h"
#include "passes/fusion/source.h"

namespace abele::passes::cpu {
namespace {

/// A longer slice pushes a tile's part of the lhs out of the first-level cache, and leaves room for
/// few columns; a shorter one adds to the block's partial sums more often.
constexpr int64_t kMaxSlice = 512;
constexpr int64_t kMaxPanelBytes = 64 << 10;
/// Slices hold whole vectors, and whole trips of an unrolled loop, on any target.
constexpr int64_t kSliceUnit = 16;
/// A block is at most as wide as a slice that fills half of the cache. However thin that is, a row
/// of its tiles should stay in the first level for the epilogue.
constexpr int64_t kCacheBytesPerColumn = 1024;
/// Short blocks balance well, and a thread joins them to save packing.
constexpr int64_t kBlockRows = 64;
/// More would push the partial sums, or the packed lhs, out of the cache.
constexpr int64_t kMaxJoinedBlocks = 4;

/// A rhs of this size comes from memory, and is worth reading in the order in which it lies there.
constexpr int64_t kMinStreamedBytes = 2 << 20;
/// A smaller one stays in the second-level cache from run to run.
constexpr int64_t kMinPrefetchedRhsBytes = 1 << 20;
/// As many rows as the hardware's prefetcher follows at once.
constexpr int64_t kStreamedSlice = 16;
/// The sums of a streamed block stay in the first-level cache, or else in the second.
constexpr int64_t kStreamedBlockSums = 16 << 10;

/// More rows repay a transposition.
constexpr int64_t kMaxFewRows = 12;
/// A shorter inner axis does not repay adding up the lanes.
constexpr int64_t kMinFewRowsDepth = 128;

int64_t pieces(int64_t extent, int64_t size) { return llvm::divideCeilSigned(extent, size); }

/// An operand may be a part of what is stored, or repeat it.
int64_t bytes_read(mlir::Value operand) {
  const mlir::Value root = root_of(operand);
  return std::min(ir::count_of(operand), ir::count_of(root)) * ir::bytes_of(ir::element_of(root));
}

}  // namespace

int64_t multiply_adds(const ir::DotSizes& sizes, int64_t lanes) {
  return capped_product({sizes.batch, sizes.m, pieces(sizes.n, lanes), sizes.k});
}

int64_t work_of(ir::DotOp dot, int64_t lanes) {
  // What comes from beyond the first-level cache takes this long for each line.
  constexpr int64_t kBytesPerSlot = 16;
  const int64_t bytes = bytes_read(dot.getLhs()) + bytes_read(dot.getRhs());
  return multiply_adds(dot.getSizes(), lanes) + bytes / kBytesPerSlot;
}

bool has_few_rows(ir::DotOp dot) {
  return dot.getTransposeRhs() && !dot.getTransposeLhs() && ir::is_float(ir::element_of(dot)) &&
         dot.getSizes().m <= kMaxFewRows && dot.getSizes().k >= kMinFewRowsDepth;
}

Tiling choose_tiling(ir::DotOp dot, const Target& target) {
  const auto [batch, m, n, k] = dot.getSizes();
  const int64_t element_bytes = ir::bytes_of(ir::element_of(dot));
  const int64_t lanes = target.lanes_for(element_bytes);
  const auto [rows, width] = choose_tile(m, n, lanes, codegen::CacheLevel::second, target);
  Tiling tiling{.rows = {.extent = m, .tile = rows, .blocks = pieces(m, kBlockRows)},
                .columns = {.extent = n, .tile = width}};

  // Vectors run along the rhs's rows, so a transposed one must be packed. Otherwise packing pays
  // when many tiles read rows that are far apart, or would each have to widen them.
  const auto is_narrow = [](mlir::Value operand) {
    return widens_on_read(operand.getDefiningOp());
  };
  tiling.pack_rhs = dot.getTransposeRhs() || (m > 4 * rows && n > 2 * tiling.columns.tile) ||
                    (m > 2 * rows && is_narrow(dot.getRhs()));
  tiling.pack_lhs =
      dot.getTransposeLhs() && (is_narrow(dot.getLhs()) || (m > 4 * rows && k > 2 * lanes));

  const int64_t max_slice =
      tiling.pack_rhs ? std::min(kMaxSlice, kMaxPanelBytes / (width / lanes * target.vector_bytes))
                      : kMaxSlice;
  tiling.slice =
      k <= max_slice ? k : pieces(pieces(k, pieces(k, max_slice)), kSliceUnit) * kSliceUnit;
  int64_t max_columns =
      target.cache_bytes / std::max(kCacheBytesPerColumn, 2 * tiling.slice * element_bytes);

  // With few rows, the time goes into fetching the rhs. So blocks are wide and slices are thin.
  if (!tiling.pack_rhs && n > max_columns && k > kStreamedSlice &&
      bytes_read(dot.getRhs()) / batch >= kMinStreamedBytes) {
    tiling.slice = kStreamedSlice;
    max_columns = std::max(max_columns, kStreamedBlockSums / m);
  }
  tiling.columns.blocks = std::min(pieces(n, max_columns), tiling.columns.tiles());

  tiling.prefetch_rhs = !tiling.pack_rhs && (tiling.slice < k || batch > 1) &&
                        bytes_read(dot.getRhs()) >= kMinPrefetchedRhsBytes;

  // Cores come in even numbers, and an odd number of tasks would leave one waiting.
  if (threads_worth(work_of(dot, lanes)) > 1 &&
      batch * tiling.columns.blocks * tiling.rows.blocks % 2 != 0) {
    Side& longer = n >= m ? tiling.columns : tiling.rows;
    longer.blocks = std::min(longer.blocks + 1, longer.tiles());
  }
  if (tiling.pack_rhs) {
    const bool keeps_no_rows = tiling.slice == k && !tiling.pack_lhs;
    tiling.joined_blocks =
        keeps_no_rows ? tiling.rows.blocks : std::min(tiling.rows.blocks, kMaxJoinedBlocks);
  }
  return tiling;
}

}  // namespace abele::passes::cpu
