#pragma once

#include <cstdint>
#include <limits>
#include <string_view>
#include <utility>

#include "abele/ops/reduce.h"
#include "abele/subscript.h"
#include "frontend/op_builder.h"

// What the array ops share.
namespace abele::detail::arrays {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

double to_double(Number number);
/// The operands of an operator. Host data takes on the dtype of the tensor beside it.
std::pair<ir::Term, ir::Term> use_both(OpBuilder& b, const Operand& lhs, const Operand& rhs);

ir::Term is_nan(ir::Term value);
ir::Term is_finite(ir::Term value);

/// In rising order.
Axes axes_of(const OpBuilder& b, mlir::Value value, const ops::AxisSelection& selection);
/// The product of the sizes of `axes`.
std::int64_t size_along(mlir::Value value, llvm::ArrayRef<std::int64_t> axes);
void require_elements(const OpBuilder& b, mlir::Value value, const Axes& axes);
/// `result`, the reduction of `input` along `axes`, with those axes at size 1 if they are to
/// `keep`.
ir::Term with_kept_axes(ir::Term result, mlir::Value input, const Axes& axes, bool keep);

/// The type of `value` with `sizes` in place of `axis`, which must be within the limits.
ir::TensorType with_axis_replaced(OpBuilder& b, mlir::Value value, std::int64_t axis,
                                  llvm::ArrayRef<std::int64_t> sizes);
/// Fails unless the argument `name` broadcasts to `shape`.
void require_stretches(OpBuilder& b, std::string_view name, mlir::Value value,
                       llvm::ArrayRef<std::int64_t> shape);
/// As `expand`, with that check.
ir::Term stretched(OpBuilder& b, std::string_view name, mlir::Value value,
                   llvm::ArrayRef<std::int64_t> shape);
/// The elements whose last two indices are equal, along one last axis.
ir::Term diagonal(ir::Term value);

/// A strided box within a tensor, which starts as all of it.
struct Box {
  Shape starts;
  Shape sizes;
  Shape steps;

  explicit Box(llvm::ArrayRef<std::int64_t> shape);
  /// Slices an axis that is still whole, by Python's rules.
  void narrow(const Blame& blame, std::int64_t axis, const Range& part);
  ir::Term of(ir::Term value) const { return value.builder().slice(value, starts, sizes, steps); }
};

/// What becomes of an index that is out of range.
enum class Stray : std::uint8_t { faults, clamps };

/// The rule for a gather in the current Ir.
Stray stray_in_gather();
/// `indices` as positions in [0, size), of a signed type that holds them all.
ir::Term positions(OpBuilder& b, ir::Term indices, std::int64_t size, Stray stray = Stray::faults);
/// Likewise for the start of a slice, which does not count from the end.
ir::Term start_below(OpBuilder& b, ir::Term start, std::int64_t bound);
/// True where an index is in [-size, size).
ir::Term in_range(ir::Term indices, std::int64_t size);
/// The narrower of int32 and int64 that holds `size`.
mlir::Type index_element(ir::Builder& b, std::int64_t size);

}  // namespace abele::detail::arrays
