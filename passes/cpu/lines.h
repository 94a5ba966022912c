#pragma once

#include <cstdint>

#include "passes/codegen/lanes.h"
#include "passes/codegen/loops.h"
#include "passes/cpu/kernel.h"

// Moves *lines*, whose elements lie side by side, and touches nothing beyond their ends.
namespace abele::passes::cpu {

void copy_line(const CpuKernel& kernel, const Pointer& from, int64_t length, const Pointer& to);
void clear_line(const CpuKernel& kernel, const Pointer& line, int64_t length);

/// A whole vector of floats whose lanes add up to all `terms`, which are asked for by start and
/// width.
codegen::Lanes sum_over_line(const CpuKernel& kernel, int64_t length,
                             llvm::function_ref<codegen::Lanes(Index, int64_t)> terms);

codegen::Lanes pad_with_zeros(codegen::Lanes vector, int64_t lanes);

/// Lane i has the sum of the lanes of vector i. There are no more vectors than each has lanes.
mlir::Value sum_lanes_of_each(codegen::ArithBuilder& b, codegen::Values vectors);

/// The columns of up to `lanes` rows of up to `lanes` elements, which must be a power of two.
codegen::Values transpose(codegen::ArithBuilder& b, codegen::Values rows, int64_t lanes);

/// Writes the transpose of a block. Both matrices start at its corner, so the spans, which are as
/// `for_each_vector` takes them, only give its size.
void transpose_block(const CpuKernel& kernel, const Matrix& from, const codegen::Span& rows,
                     const codegen::Span& columns, const Matrix& to);

}  // namespace abele::passes::cpu
