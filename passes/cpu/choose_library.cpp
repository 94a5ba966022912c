#include "ir/ops.h"
#include "passes/cpu/convolution_tiling.h"
#include "passes/fusion/source.h"
#include "passes/passes.h"

namespace abele::passes {
namespace {

/// On AVX2, oneDNN draws level with the contraction emitter once every side is this long. By then
/// an epilogue is a small share of the work, and oneDNN knows the caches of more CPUs.
constexpr int64_t kMinLibrarySide = 2048;

/// oneDNN runs at half speed with a transposed lhs, the form of every weight gradient.
bool suits_library(ir::DotOp dot) {
  const ir::DotSizes sizes = dot.getSizes();
  const auto is_narrow = [](mlir::Value operand) {
    return widens_on_read(operand.getDefiningOp());
  };
  return ir::element_of(dot).isF32() && llvm::none_of(dot->getOperands(), is_narrow) &&
         !dot.getTransposeLhs() && std::min({sizes.m, sizes.n, sizes.k}) >= kMinLibrarySide;
}

struct ChooseLibraryPass
    : mlir::PassWrapper<ChooseLibraryPass, mlir::OperationPass<mlir::ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ChooseLibraryPass)

  llvm::StringRef getArgument() const override { return "abele-choose-library"; }
  llvm::StringRef getDescription() const override {
    return "Leave large matmuls and unusual convolutions to oneDNN";
  }

  void runOnOperation() override {
    const auto mark = [&](mlir::Operation* op) {
      op->setAttr(kLibraryAttr, mlir::UnitAttr::get(&getContext()));
    };
    getOperation().walk([&](ir::DotOp dot) {
      if (suits_library(dot)) mark(dot);
    });
    getOperation().walk([&](ir::ConvolutionOp convolution) {
      if (!cpu::suits_convolution_emitter(convolution)) mark(convolution);
    });
  }
};

}  // namespace

std::unique_ptr<mlir::Pass> create_choose_library_pass() {
  return std::make_unique<ChooseLibraryPass>();
}

}  // namespace abele::passes
