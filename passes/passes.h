#pragma once

#include <memory>

#include "mlir/Pass/Pass.h"

// Each pass works on a whole module. pipeline.cpp has their order.
namespace abele::passes {

// graph/
std::unique_ptr<mlir::Pass> create_functionalise_pass();
std::unique_ptr<mlir::Pass> create_keep_loaded_graphs_pass();
std::unique_ptr<mlir::Pass> create_inline_pass();
std::unique_ptr<mlir::Pass> create_prune_calls_pass();
std::unique_ptr<mlir::Pass> create_decompose_pass();
std::unique_ptr<mlir::Pass> create_widen_pass();
std::unique_ptr<mlir::Pass> create_legalise_convolutions_pass();
std::unique_ptr<mlir::Pass> create_simplify_pass();
std::unique_ptr<mlir::Pass> create_merge_all_reduces_pass();

// fusion/
std::unique_ptr<mlir::Pass> create_fuse_pass();

// memory/
std::unique_ptr<mlir::Pass> create_schedule_pass();
std::unique_ptr<mlir::Pass> create_plan_memory_pass();
std::unique_ptr<mlir::Pass> create_plan_code_pass();

// cpu/
std::unique_ptr<mlir::Pass> create_share_loops_pass();
std::unique_ptr<mlir::Pass> create_prepare_matmuls_pass();
std::unique_ptr<mlir::Pass> create_choose_library_pass();
std::unique_ptr<mlir::Pass> create_prepare_convolutions_pass();

}  // namespace abele::passes
