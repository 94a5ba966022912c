#pragma once

#include <cstdint>
#include <memory>

#include "mlir/Pass/Pass.h"
#include "passes/fusion/grain.h"

// Each pass works on a whole module. pipeline.cpp has their order.
namespace abele::passes {

enum class ConvolutionLibrary : std::uint8_t { onednn, cudnn };

// graph/
std::unique_ptr<mlir::Pass> create_functionalise_pass();
std::unique_ptr<mlir::Pass> create_keep_loaded_graphs_pass();
std::unique_ptr<mlir::Pass> create_merge_graphs_pass();
std::unique_ptr<mlir::Pass> create_inline_pass();
std::unique_ptr<mlir::Pass> create_prune_calls_pass();
std::unique_ptr<mlir::Pass> create_decompose_pass();
std::unique_ptr<mlir::Pass> create_widen_pass();
std::unique_ptr<mlir::Pass> create_legalise_convolutions_pass(ConvolutionLibrary library);
std::unique_ptr<mlir::Pass> create_simplify_pass();
std::unique_ptr<mlir::Pass> create_merge_all_reduces_pass();

// fusion/
std::unique_ptr<mlir::Pass> create_fuse_pass(const Grain& grain);

// memory/
std::unique_ptr<mlir::Pass> create_schedule_pass();
std::unique_ptr<mlir::Pass> create_plan_memory_pass();
std::unique_ptr<mlir::Pass> create_plan_code_pass();

// cpu/
std::unique_ptr<mlir::Pass> create_share_loops_pass();
std::unique_ptr<mlir::Pass> create_prepare_matmuls_pass();
std::unique_ptr<mlir::Pass> create_choose_library_pass();
std::unique_ptr<mlir::Pass> create_prepare_convolutions_pass();

// cuda/
std::unique_ptr<mlir::Pass> create_chunk_attention_pass(int64_t score_bytes);
std::unique_ptr<mlir::Pass> create_call_cuda_libraries_pass(bool has_float8);
std::unique_ptr<mlir::Pass> create_copy_inputs_pass();

}  // namespace abele::passes
