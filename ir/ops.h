#pragma once

#include "ir/access.h"
#include "ir/types.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace abele::ir {

class Builder;

/// Marks a module in functional form.
inline constexpr llvm::StringLiteral kFunctionalAttr = "abele.functional";

/// On a result of a functional graph: the number of the input whose new value it is.
inline constexpr llvm::StringLiteral kUpdatesAttr = "abele.updates";

/// The trait of ops that functionalising removes.
template <typename Op>
class AsBuiltOnly : public mlir::OpTrait::TraitBase<Op, AsBuiltOnly> {};

struct DotSizes {
  int64_t batch;
  int64_t m;
  int64_t n;
  int64_t k;
};

/// What `attention` and its gradient have in common.
struct Attention {
  mlir::Value q;
  mlir::Value k;
  mlir::Value v;
  /// Either may be null.
  mlir::Value bias;
  mlir::Value mask;
  double scale;
  bool causal;

  int64_t batch() const { return shape_of(q)[0]; }
  int64_t queries() const { return shape_of(q)[1]; }
  int64_t keys() const { return shape_of(k)[1]; }
  int64_t heads() const { return shape_of(q)[2]; }
  /// The heads of `k` and `v`.
  int64_t groups() const { return shape_of(k)[2]; }
  int64_t key_size() const { return shape_of(k)[3]; }
  int64_t value_size() const { return shape_of(v)[3]; }
};

}  // namespace abele::ir

// clang-format off
#include "ir/dialect.h.inc"
#include "ir/enums.h.inc"
#include "ir/interfaces.h.inc"
#define GET_ATTRDEF_CLASSES
#include "ir/attributes.h.inc"
#define GET_OP_CLASSES
#include "ir/ops.h.inc"
// clang-format on

namespace abele::ir {

/// Replaces `call` with one that has a result for every output that `callee` now has.
CallOp grow_call(CallOp call, GraphOp callee);

/// The name of the graph that a call, a `repeat` or a `while` runs, and null for any other op.
mlir::StringAttr callee_of(mlir::Operation* op);

/// The same as a list, with both branches for a `conditional`.
llvm::SmallVector<mlir::StringAttr, 2> callees_of(mlir::Operation* op);

/// The graphs that `roots` reach, themselves included, each after all those that it calls.
llvm::SmallVector<GraphOp> callees_first(llvm::ArrayRef<GraphOp> roots,
                                         const mlir::SymbolTable& symbols);

/// The user's "file:line" in `location`, or an empty string.
std::string describe(mlir::Location location);

}  // namespace abele::ir
