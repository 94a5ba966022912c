#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "passes/cpu/target.h"
#include "passes/serialise.h"

namespace abele::passes::cpu {

/// The dialects that kernels are written in.
void register_kernel_dialects(mlir::DialectRegistry& registry);

/// Returns a module with a function for each distinct fusion of `module`, and fills in all of
/// `code` but its unit. On failure it emits a diagnostic and returns null.
mlir::OwningOpRef<mlir::ModuleOp> emit_kernels(mlir::ModuleOp module, const Target& target,
                                               DeviceCode& code);

}  // namespace abele::passes::cpu
