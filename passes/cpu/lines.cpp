#include "passes/cpu/lines.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

namespace abele::passes::cpu {
namespace {

using codegen::ArithBuilder;
using codegen::Lanes;
using codegen::Span;
using codegen::Values;

/// A line of up to so many vectors is moved without a loop.
constexpr int64_t kMaxUnrolledVectors = 4;

/// Covers a line with vectors whose lanes are a power of two. The last overlaps the one before.
void cover_line(const CpuKernel& kernel, int64_t length,
                llvm::function_ref<void(Index, int64_t)> body) {
  const int64_t lanes = std::min<int64_t>(kernel.lanes(), llvm::bit_floor<uint64_t>(length));
  const int64_t whole = length - length % lanes;
  if (whole > kMaxUnrolledVectors * lanes) {
    codegen::for_each(kernel.b, 0, whole, lanes, [&](Index start) { body(start, lanes); });
  } else {
    for (int64_t start = 0; start < whole; start += lanes) body(start, lanes);
  }
  if (whole != length) body(length - lanes, lanes);
}

/// The first `lanes` of `vector`. Where it has too few, any values will do.
mlir::Value resize(ArithBuilder& b, mlir::Value vector, int64_t lanes) {
  const int64_t given = codegen::lanes_of(vector);
  if (given == lanes) return vector;
  return b.make<mlir::vector::ShuffleOp>(
      vector, vector, llvm::map_to_vector(llvm::seq(lanes), [&](int64_t lane) {
        return lane < given ? lane : mlir::vector::ShuffleOp::kPoisonIndex;
      }));
}

/// Hides where a vector of floats comes from, at no cost. LLVM would otherwise spend tens of
/// milliseconds on each transposition, looking for shuffles to merge.
mlir::Value opaque(ArithBuilder& b, mlir::Value vector) {
  if (!ir::is_float(mlir::getElementTypeOrSelf(vector))) return vector;
  return b.make<mlir::LLVM::CallIntrinsicOp>(vector.getType(),
                                             b.getStringAttr("llvm.arithmetic.fence"), vector);
}

/// Swaps the odd blocks of `top` with the even ones of `bottom`.
void exchange(ArithBuilder& b, mlir::Value& top, mlir::Value& bottom, int64_t block) {
  const int64_t lanes = codegen::lanes_of(top);
  llvm::SmallVector<int64_t> upper;
  llvm::SmallVector<int64_t> lower;
  for (int64_t lane = 0; lane < lanes; ++lane) {
    const bool is_odd = (lane & block) != 0;
    upper.push_back(is_odd ? lanes + lane - block : lane);
    lower.push_back(is_odd ? lanes + lane : lane + block);
  }
  const mlir::Value new_top = opaque(b, b.make<mlir::vector::ShuffleOp>(top, bottom, upper));
  bottom = opaque(b, b.make<mlir::vector::ShuffleOp>(top, bottom, lower));
  top = new_top;
}

}  // namespace

void copy_line(const CpuKernel& kernel, const Pointer& from, int64_t length, const Pointer& to) {
  cover_line(kernel, length,
             [&](Index start, int64_t lanes) { (to + start).store((from + start).load(lanes)); });
}

void clear_line(const CpuKernel& kernel, const Pointer& line, int64_t length) {
  cover_line(kernel, length, [&](Index start, int64_t lanes) {
    (line + start).store(kernel.b.splat(kernel.b.getZeroAttr(line.element()), lanes));
  });
}

Lanes pad_with_zeros(Lanes vector, int64_t lanes) {
  const int64_t given = codegen::lanes_of(vector.value());
  if (given == lanes) return vector;
  const auto mask =
      llvm::map_to_vector(llvm::seq(lanes), [&](int64_t lane) { return std::min(lane, given); });
  return vector.make<mlir::vector::ShuffleOp>(vector.value(), vector.like(0).value(),
                                              llvm::ArrayRef(mask));
}

Lanes sum_over_line(const CpuKernel& kernel, int64_t length,
                    llvm::function_ref<Lanes(Index, int64_t)> terms) {
  ArithBuilder& b = kernel.b;
  const int64_t lanes = kernel.lanes();
  const int64_t tail = length % lanes;
  const Lanes first = terms(length - (tail == 0 ? lanes : tail), tail == 0 ? lanes : tail);
  const Values sum =
      codegen::accumulate(b, 0, (length - 1) / lanes * lanes, lanes,
                          {pad_with_zeros(first, lanes).value()}, [&](Index start, Values so_far) {
                            return Values{(terms(start, lanes) + Lanes(b, so_far.front())).value()};
                          });
  return {b, sum.front()};
}

// As a transposition, but each pair of rows is added as soon as it has been exchanged.
mlir::Value sum_lanes_of_each(ArithBuilder& b, Values vectors) {
  const int64_t lanes = codegen::lanes_of(vectors.front());
  vectors.resize(lanes, vectors.back());
  for (int64_t block = lanes / 2; block >= 1; block /= 2) {
    for (int64_t row = 0; row < block; ++row) {
      exchange(b, vectors[row], vectors[row + block], block);
      vectors[row] = (Lanes(b, vectors[row]) + Lanes(b, vectors[row + block])).value();
    }
  }
  return vectors.front();
}

// Each round swaps the off-diagonal blocks of squares half as large as in the last.
Values transpose(ArithBuilder& b, Values rows, int64_t lanes) {
  const auto height = std::ssize(rows);
  const int64_t width = codegen::lanes_of(rows.front());
  lanes = std::min<int64_t>(lanes, llvm::bit_ceil<uint64_t>(std::max(height, width)));
  for (mlir::Value& row : rows) row = resize(b, row, lanes);
  rows.resize(lanes, rows.back());

  for (int64_t block = lanes / 2; block >= 1; block /= 2) {
    for (int64_t row = 0; row < lanes; ++row) {
      if ((row & block) == 0) exchange(b, rows[row], rows[row + block], block);
    }
  }
  rows.truncate(width);
  for (mlir::Value& row : rows) row = resize(b, row, height);
  return rows;
}

void transpose_block(const CpuKernel& kernel, const Matrix& from, const Span& rows,
                     const Span& columns, const Matrix& to) {
  ArithBuilder& b = kernel.b;
  codegen::for_each_vector(b, rows, kernel.lanes(), [&](Index row, int64_t height) {
    const Pointer source = from.row(row - rows.begin);
    const Matrix target = to.from_column(row - rows.begin);
    if (columns.extent == 1) return target.start.store(source.load(height, from.stride));

    codegen::for_each_vector(b, columns, kernel.lanes(), [&](Index column, int64_t width) {
      const Pointer corner = source + (column - columns.begin);
      Values square;
      for (int64_t i = 0; i < height; ++i) square.push_back((corner + i * from.stride).load(width));
      const Pointer first = target.row(column - columns.begin);
      for (const auto [i, line] : llvm::enumerate(transpose(b, square, kernel.lanes()))) {
        (first + static_cast<int64_t>(i) * to.stride).store(line);
      }
    });
  });
}

}  // namespace abele::passes::cpu
