#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "llvm/IR/LLVMContext.h"
#include "llvm/IR/Module.h"
#include "mlir/IR/Operation.h"

namespace abele::passes::cpu {

/// LLVM IR with a context of its own, so that any thread may take it over.
struct LlvmUnit {
  std::unique_ptr<llvm::LLVMContext> context;
  std::unique_ptr<llvm::Module> module;
};

/// Lowers clones of `kernels` to LLVM IR. It changes `context`, so it stays on that one's thread.
absl::StatusOr<LlvmUnit> lower_to_llvm(mlir::MLIRContext& context,
                                       llvm::ArrayRef<mlir::Operation*> kernels);

}  // namespace abele::passes::cpu
