#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace abele::detail {

/// A clone of `module` in which a stray `log2_scale` is clamped, but is no fault.
mlir::OwningOpRef<mlir::ModuleOp> without_scale_checks(mlir::ModuleOp module);

}  // namespace abele::detail
