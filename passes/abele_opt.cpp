// abele-opt: runs passes on MLIR text, for tests and for studying the compiler.

#include "passes/abele_opt.h"

#include "ir/ops.h"
#include "mlir/Pass/PassRegistry.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "passes/codegen/emit_kernels.h"
#include "passes/memory/plan.h"
#include "passes/passes.h"
#include "passes/pipeline.h"

namespace abele::passes {
namespace {

/// The compiler keeps kernels apart from the program. This pass shows them in its place.
struct EmitKernelsPass : mlir::PassWrapper<EmitKernelsPass, mlir::OperationPass<mlir::ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(EmitKernelsPass)

  EmitKernelsPass() = default;
  EmitKernelsPass(const EmitKernelsPass& other) : PassWrapper(other) {}

  llvm::StringRef getArgument() const override { return "abele-emit-kernels"; }
  llvm::StringRef getDescription() const override { return "Replace a module by its kernels"; }

  void getDependentDialects(mlir::DialectRegistry& registry) const override {
    if (const auto found = backend(); found.ok()) (*found)->register_dialects(registry);
  }

  absl::StatusOr<std::unique_ptr<Backend>> backend() const {
    const bool is_gpu = target.getValue().starts_with("sm_");
    return create_backend({.platform = is_gpu ? Platform::cuda : Platform::cpu, .target = target});
  }

  void runOnOperation() override {
    mlir::ModuleOp module = getOperation();
    const absl::StatusOr<std::unique_ptr<Backend>> found = backend();
    if (!found.ok()) {
      module.emitError(std::string(found.status().message()));
      signalPassFailure();
      return;
    }
    DeviceCode code;
    auto kernels = codegen::emit_kernels(module, kResidentUnit, **found, code);
    if (!kernels.ok()) {
      module.emitError(std::string(kernels.status().message()));
      signalPassFailure();
      return;
    }
    module.getBodyRegion().takeBody((*kernels)->getBodyRegion());
    module->removeAttr(ir::kFunctionalAttr);
  }

  Option<std::string> target{*this, "target", llvm::cl::desc("The CPU level or GPU architecture"),
                             llvm::cl::init("host")};
};

void register_passes() {
  for (const auto create :
       {create_functionalise_pass, create_inline_pass, create_prune_calls_pass,
        create_decompose_pass, create_widen_pass, create_copy_inputs_pass, create_simplify_pass,
        create_choose_library_pass, create_prepare_convolutions_pass, create_share_loops_pass,
        create_schedule_pass, create_plan_memory_pass, create_keep_loaded_graphs_pass,
        create_merge_all_reduces_pass, create_plan_code_pass, create_prepare_matmuls_pass,
        create_merge_graphs_pass}) {
    mlir::registerPass(create);
  }
  mlir::registerPass([] { return create_legalise_convolutions_pass(ConvolutionLibrary::onednn); });
  mlir::registerPass([] { return create_fuse_pass(kCpuGrain); });
  mlir::registerPass([] { return create_chunk_attention_pass(kDefaultAttentionBytes); });
  mlir::registerPass([] { return create_call_cuda_libraries_pass(/*has_float8=*/true); });
  mlir::PassRegistration<EmitKernelsPass>();
  mlir::PassPipelineRegistration<>("abele-pipeline", "Every pass up to the memory plan, for a CPU",
                                   add_cpu_pipeline);
  mlir::PassPipelineRegistration<>(
      "abele-cuda-pipeline", "The same for a GPU", [](mlir::OpPassManager& manager) {
        add_cuda_pipeline(manager, kDefaultAttentionBytes, /*has_float8=*/true);
      });
}

}  // namespace

int opt_main(int argc, char** argv) {
  register_passes();
  mlir::DialectRegistry registry;
  registry.insert<ir::AbeleDialect>();
  return mlir::asMainReturnCode(mlir::MlirOptMain(argc, argv, "Abele's pass driver\n", registry));
}

}  // namespace abele::passes
