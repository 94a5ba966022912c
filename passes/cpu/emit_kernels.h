#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "passes/cpu/target.h"
#include "passes/serialise.h"

namespace abele::passes::cpu {

/// The dialects that kernels are written in.
void register_kernel_dialects(mlir::DialectRegistry& registry);

/// Returns a module with a function for each distinct fusion in one code unit of `module`, and adds
/// all but their machine code to `code`. On failure it emits a diagnostic and returns null.
mlir::OwningOpRef<mlir::ModuleOp> emit_kernels(mlir::ModuleOp module, int64_t unit,
                                               const Target& target, DeviceCode& code);

}  // namespace abele::passes::cpu
