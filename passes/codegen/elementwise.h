#pragma once

#include "ir/ops.h"
#include "mlir/IR/Builders.h"

// The per-element code that all emitters and targets share. Operands are 1-D vectors of any length,
// of i1, signless integers or floats.
namespace abele::passes::codegen {

/// A builder that knows what the target's arithmetic can do.
class ArithBuilder : public mlir::ImplicitLocOpBuilder {
 public:
  ArithBuilder(mlir::Location location, mlir::MLIRContext* context, bool has_fma)
      : ImplicitLocOpBuilder(location, context), has_fma_(has_fma) {}

  /// Creates an op with one result.
  template <typename Op, typename... Args>
  mlir::Value make(Args&&... args) {
    return Op::create(*this, getLoc(), std::forward<Args>(args)...)->getResult(0);
  }

  /// `number`, an attribute of a tensor's element type, in each of `lanes` lanes.
  mlir::Value splat(mlir::TypedAttr number, int64_t lanes);

  /// a * b + c, for integers or floats. Floats round once if the target can do that.
  mlir::Value multiply_add(mlir::Value a, mlir::Value b, mlir::Value c);

 private:
  bool has_fma_;
};

/// The type of a tensor's element in registers, where integers have no sign.
mlir::Type register_type(mlir::Type element);

/// Computes an elementwise op. For `check_index` it only clamps: the emitter records the fault.
mlir::Value emit_elementwise(ArithBuilder& b, mlir::Operation* op, mlir::ValueRange operands);

/// Combines two terms of a reduction over tensors of type `element`. The terms of a float sum may
/// be wider than `element`.
mlir::Value emit_combine(ArithBuilder& b, ir::Reduction kind, mlir::Type element, mlir::Value lhs,
                         mlir::Value rhs);

}  // namespace abele::passes::codegen
