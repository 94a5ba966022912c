#include "passes/pipeline.h"

#include "passes/passes.h"

namespace abele::passes {
namespace {

void add_opening(mlir::OpPassManager& manager) {
  manager.addPass(create_functionalise_pass());
  manager.addPass(create_keep_loaded_graphs_pass());
  manager.addPass(create_merge_graphs_pass());
  // The inliner judges graphs by their size, so they are cleaned first.
  manager.addPass(create_simplify_pass());
  manager.addPass(create_inline_pass());
  manager.addPass(create_prune_calls_pass());
  // After inlining, so that a forward op and its gradient can share the parts of their definitions.
  manager.addPass(create_decompose_pass());
}

void add_planning(mlir::OpPassManager& manager, const Grain& grain) {
  manager.addPass(create_fuse_pass(grain));
  manager.addPass(create_schedule_pass());
  manager.addPass(create_plan_memory_pass());
  manager.addPass(create_plan_code_pass());
}

}  // namespace

void add_cpu_pipeline(mlir::OpPassManager& manager) {
  add_opening(manager);
  manager.addPass(create_widen_pass());
  manager.addPass(create_legalise_convolutions_pass(ConvolutionLibrary::onednn));
  manager.addPass(create_simplify_pass());
  manager.addPass(create_merge_all_reduces_pass());
  // These depend on the transposes that were just folded into the dots.
  manager.addPass(create_prepare_matmuls_pass());
  manager.addPass(create_share_loops_pass());
  manager.addPass(create_choose_library_pass());
  manager.addPass(create_prepare_convolutions_pass());
  add_planning(manager, kCpuGrain);
}

void add_cuda_pipeline(mlir::OpPassManager& manager, int64_t attention_bytes, bool has_float8) {
  add_opening(manager);
  // This frees masks and biases of their broadcasts, which are not to be cut into chunks.
  manager.addPass(create_simplify_pass());
  manager.addPass(create_chunk_attention_pass(attention_bytes));
  manager.addPass(create_legalise_convolutions_pass(ConvolutionLibrary::cudnn));
  manager.addPass(create_simplify_pass());
  // Before widening, since the libraries are fastest on narrow floats.
  manager.addPass(create_call_cuda_libraries_pass(has_float8));
  manager.addPass(create_widen_pass());
  manager.addPass(create_simplify_pass());
  manager.addPass(create_merge_all_reduces_pass());
  manager.addPass(create_copy_inputs_pass());
  add_planning(manager, kGpuGrain);
}

}  // namespace abele::passes
