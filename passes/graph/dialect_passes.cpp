// The dialect's own transforms, which autodiff and the interpreter also use, as passes.

#include "ir/builder.h"
#include "ir/functionalise.h"
#include "passes/passes.h"

namespace abele::passes {
namespace {

struct FunctionalisePass
    : mlir::PassWrapper<FunctionalisePass, mlir::OperationPass<mlir::ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(FunctionalisePass)

  llvm::StringRef getArgument() const override { return "abele-functionalise"; }
  llvm::StringRef getDescription() const override { return "Turn writes into values"; }
  void runOnOperation() override { ir::functionalise(getOperation()); }
};

/// Attention has an emitter, which like the others never sees an empty tensor.
bool has_emitter(mlir::Operation* op) {
  return mlir::isa<ir::AttentionOp, ir::AttentionGradOp>(op) &&
         llvm::all_of(op->getOperands(), [](mlir::Value value) { return ir::count_of(value) > 0; });
}

struct DecomposePass : mlir::PassWrapper<DecomposePass, mlir::OperationPass<mlir::ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(DecomposePass)

  llvm::StringRef getArgument() const override { return "abele-decompose"; }
  llvm::StringRef getDescription() const override { return "Replace composite ops by primitives"; }
  void runOnOperation() override { ir::decompose_composites(getOperation(), has_emitter); }
};

}  // namespace

std::unique_ptr<mlir::Pass> create_functionalise_pass() {
  return std::make_unique<FunctionalisePass>();
}

std::unique_ptr<mlir::Pass> create_decompose_pass() { return std::make_unique<DecomposePass>(); }

}  // namespace abele::passes
