#include "passes/cpu/packing.h"

#include "passes/cpu/lines.h"

namespace abele::passes::cpu {
namespace {

using codegen::ArithBuilder;
using codegen::Span;
using codegen::Values;

/// The rows of a block lie a page or more apart, where the hardware's prefetcher does not follow.
void prefetch_ahead(ArithBuilder& b, const Matrix& matrix, Index step, const Span& columns) {
  constexpr int64_t kRowsAhead = 8;
  const Pointer row = matrix.row(step + kRowsAhead);
  codegen::for_each(b, columns.begin, columns.end, row.elements_per_line(),
                    [&](Index column) { (row + column).prefetch(); });
}

}  // namespace

void pack_columns(ArithBuilder& b, const Matrix& matrix, const Span& slice, const Span& columns,
                  const Panels& panels) {
  codegen::for_each(b, slice.begin, slice.end, 1, [&](Index step) {
    prefetch_ahead(b, matrix, step, columns);
    codegen::for_each_vector(b, columns, panels.width, [&](Index column, int64_t width) {
      const mlir::Value run = (matrix.row(step) + column).load(width);
      (panels.at(column - columns.begin) + (step - slice.begin) * panels.width).store(run);
    });
  });
}

void pack_overlapping_columns(ArithBuilder& b, const Matrix& matrix, const Span& slice,
                              const Span& columns, const Panels& panels) {
  codegen::for_each(b, slice.begin, slice.end, 1, [&](Index step) {
    prefetch_ahead(b, matrix, step, columns);
    codegen::for_each(b, columns.begin, columns.end, panels.width, [&](Index column) {
      const Index first = min(column, columns.extent - panels.width);
      const mlir::Value run = (matrix.row(step) + first).load(panels.width);
      (panels.at(column - columns.begin) + (step - slice.begin) * panels.width).store(run);
    });
  });
}

void pack_rows(ArithBuilder& b, const Matrix& matrix, const Span& slice, const Span& rows,
               const Panels& panels, int64_t lanes) {
  codegen::for_each(b, rows.begin, rows.end, lanes, [&](Index first_row) {
    const Index offset = first_row - rows.begin;
    const Index within = offset % panels.width;
    const Pointer panel = panels.at(offset - within) + within;

    // Past the matrix's end, its last row fills lanes that no tile reads.
    llvm::SmallVector<Pointer> sources;
    for (int64_t lane = 0; lane < lanes; ++lane) {
      const Index row =
          rows.extent % lanes == 0 ? first_row + lane : min(first_row + lane, rows.extent - 1);
      sources.push_back(matrix.row(row));
    }

    codegen::for_each_vector(b, slice, lanes, [&](Index step, int64_t steps) {
      Values square;
      for (const Pointer& source : sources) square.push_back((source + step).load(steps));
      square = transpose(b, square, lanes);
      const Pointer destination = panel + (step - slice.begin) * panels.width;
      for (int64_t i = 0; i < steps; ++i) (destination + i * panels.width).store(square[i]);
    });
  });
}

}  // namespace abele::passes::cpu
