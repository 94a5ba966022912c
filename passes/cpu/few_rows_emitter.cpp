// A few rows times a transposed rhs, with its epilogue.
//
// The rows of both operands run along the inner axis, so here the vectors do too, and nothing is
// packed. Each element of a tile has a vector of sums, whose lanes are added at the end.

#include "passes/cpu/lines.h"
#include "passes/cpu/tile.h"
#include "passes/cpu/tiling.h"

namespace abele::passes::cpu {
namespace {

using codegen::Lanes;
using codegen::Span;
using codegen::Values;

/// More rows of the rhs at once are fetched no faster.
constexpr int64_t kMaxColumns = 4;

/// The fewer passes over a line of the rhs, the better its fetching overlaps with the sums.
Tile tallest_tile(int64_t m, const Target& target) {
  const int64_t rows = even_piece(m, target.vector_registers / 4);
  return {rows, std::min(kMaxColumns, (target.vector_registers - 1) / (rows + 1))};
}

class FewRowsEmitter {
 public:
  explicit FewRowsEmitter(CpuKernel& kernel)
      : kernel_(kernel),
        b_(kernel.b),
        dot_(kernel.plan.dot),
        sizes_(dot_.getSizes()),
        lanes_(kernel.lanes()),
        tile_(tallest_tile(sizes_.m, kernel.target)),
        columns_per_task_(tile_.width * lanes_),
        sums_{kernel.allocate_scratch(ir::element_of(dot_),
                                      round_up(sizes_.m, tile_.rows) * columns_per_task_),
              columns_per_task_} {}

  void emit() {
    const int64_t blocks = llvm::divideCeilSigned(sizes_.n, columns_per_task_);
    kernel_.for_each_task(sizes_.batch * blocks, work_of(dot_, lanes_), [&](Index task) {
      const Index batch = task / blocks;
      const Span columns = Span::piece(task % blocks, columns_per_task_, sizes_.n);
      const Matrix lhs = kernel_.matrix_of(dot_.getLhs(), batch);
      const Matrix rhs = kernel_.matrix_of(dot_.getRhs(), batch);
      codegen::for_each(b_, columns.begin, columns.end, tile_.width, [&](Index column) {
        codegen::for_each(b_, 0, sizes_.m, tile_.rows, [&](Index row) {
          sum_tile(lines_of(lhs, row, tile_.rows, sizes_.m),
                   lines_of(rhs, column, tile_.width, sizes_.n), tile_.width * rhs.stride,
                   sums_.from_row(row).from_column(column - columns.begin));
        });
      });
      codegen::for_each(b_, 0, sizes_.m, 1, [&](Index row) {
        emit_epilogue(kernel_, batch * sizes_.m + row, columns, sums_.row(row));
      });
    });
  }

 private:
  using Lines = llvm::SmallVector<Pointer>;

  /// Past the end of the matrix, its last row makes sums that are never read.
  static Lines lines_of(const Matrix& matrix, Index first, int64_t count, int64_t extent) {
    return llvm::map_to_vector(llvm::seq(count), [&](int64_t i) {
      return matrix.row(extent % count == 0 ? first + i : min(first + i, extent - 1));
    });
  }

  /// The next tile's lines of the rhs lie `ahead` of these.
  void sum_tile(const Lines& lhs, const Lines& rhs, int64_t ahead, const Matrix& sums) {
    const auto step = [&](Index first, int64_t width, Values partial) {
      const auto load = [&](const Pointer& line) {
        return pad_with_zeros(Lanes(b_, (line + first).load(width)), lanes_).value();
      };
      for (const Pointer& line : rhs) (line + first + ahead).prefetch();
      const Values factors = llvm::map_to_vector(rhs, load);
      mlir::Value* sum = partial.begin();
      for (const Pointer& line : lhs) {
        const mlir::Value left = load(line);
        for (const mlir::Value right : factors) {
          *sum = b_.multiply_add(left, right, *sum);
          ++sum;
        }
      }
      return partial;
    };

    const int64_t tail = sizes_.k % lanes_;
    const mlir::Value zeros = b_.splat(b_.getZeroAttr(sums.start.element()), lanes_);
    Values totals = codegen::accumulate(
        b_, 0, sizes_.k - tail, lanes_, Values(lhs.size() * rhs.size(), zeros),
        [&](Index first, const Values& partial) { return step(first, lanes_, partial); });
    if (tail != 0) totals = step(sizes_.k - tail, tail, totals);

    for (int64_t first = 0; first < std::ssize(totals); first += lanes_) {
      const mlir::Value folded = sum_lanes_of_each(
          b_, Values(llvm::ArrayRef(totals).drop_front(first).take_front(lanes_)));
      for (int64_t i = first; i < std::min(first + lanes_, std::ssize(totals)); ++i) {
        (sums.row(i / tile_.width) + i % tile_.width)
            .store(codegen::lane_of(b_, folded, i - first));
      }
    }
  }

  CpuKernel& kernel_;
  codegen::ArithBuilder& b_;
  ir::DotOp dot_;
  ir::DotSizes sizes_;
  int64_t lanes_;
  /// Its width counts single columns.
  Tile tile_;
  int64_t columns_per_task_;
  Matrix sums_;
};

}  // namespace

void emit_few_rows(CpuKernel& kernel) { FewRowsEmitter(kernel).emit(); }

}  // namespace abele::passes::cpu
