#include "passes/pipeline.h"

#include "passes/passes.h"

namespace abele::passes {

void add_pipeline(mlir::OpPassManager& manager) {
  manager.addPass(create_functionalise_pass());
  manager.addPass(create_keep_loaded_graphs_pass());
  // The inliner judges graphs by their size, so they are cleaned first.
  manager.addPass(create_simplify_pass());
  manager.addPass(create_inline_pass());
  manager.addPass(create_prune_calls_pass());
  // After inlining, so that a forward op and its gradient can share the parts of their definitions.
  manager.addPass(create_decompose_pass());
  manager.addPass(create_widen_pass());
  manager.addPass(create_legalise_convolutions_pass());
  manager.addPass(create_simplify_pass());
  manager.addPass(create_merge_all_reduces_pass());
  // These depend on the transposes that were just folded into the dots.
  manager.addPass(create_prepare_matmuls_pass());
  manager.addPass(create_share_loops_pass());
  manager.addPass(create_choose_library_pass());
  manager.addPass(create_prepare_convolutions_pass());
  manager.addPass(create_fuse_pass());
  manager.addPass(create_schedule_pass());
  manager.addPass(create_plan_memory_pass());
  manager.addPass(create_plan_code_pass());
}

}  // namespace abele::passes
