#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "mlir/IR/BuiltinOps.h"
#include "passes/compile.h"
#include "passes/cpu/target.h"

namespace abele::passes::cpu {

struct MachineCode {
  /// A shared object that exports each kernel and imports nothing.
  std::string shared_object;
  /// Kernels that were not found in the cache.
  int64_t compiled_kernels = 0;
};

/// Compiles and links `kernels`, a module of `llvm.func` ops whose bodies mix the `scf`, `vector`,
/// `arith`, `math` and `llvm` dialects, and refer to no symbol. The module is left as it is.
/// Threads may compile at once if each has its own MLIR context.
///
/// With `options.dump_dir` it writes `kernels.ll` and `kernels.s` there, and so never takes code
/// from the cache.
absl::StatusOr<MachineCode> generate_machine_code(mlir::ModuleOp kernels, const Target& target,
                                                  const CompileOptions& options);

}  // namespace abele::passes::cpu
