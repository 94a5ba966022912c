#include "ir/ops.h"
#include "passes/fusion/source.h"
#include "passes/passes.h"

namespace abele::passes {
namespace {

/// oneDNN blocks for the caches of the CPU at hand, which tells once every side is long. Below
/// that, a fused epilogue and code for the exact shape matter more.
constexpr int64_t kMinLibrarySide = 1024;

/// oneDNN runs at half speed with a transposed lhs, the form of every weight gradient.
bool suits_library(ir::DotOp dot) {
  const ir::DotSizes sizes = dot.getSizes();
  return ir::element_of(dot).isF32() && !dot.getTransposeLhs() &&
         std::min({sizes.m, sizes.n, sizes.k}) >= kMinLibrarySide;
}

struct ChooseLibraryPass
    : mlir::PassWrapper<ChooseLibraryPass, mlir::OperationPass<mlir::ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ChooseLibraryPass)

  llvm::StringRef getArgument() const override { return "abele-choose-library"; }
  llvm::StringRef getDescription() const override { return "Leave large matmuls to oneDNN"; }

  void runOnOperation() override {
    getOperation().walk([&](ir::DotOp dot) {
      if (suits_library(dot)) dot->setAttr(kLibraryAttr, mlir::UnitAttr::get(&getContext()));
    });
  }
};

}  // namespace

std::unique_ptr<mlir::Pass> create_choose_library_pass() {
  return std::make_unique<ChooseLibraryPass>();
}

}  // namespace abele::passes
