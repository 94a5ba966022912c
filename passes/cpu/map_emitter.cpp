#include "passes/codegen/evaluator.h"
#include "passes/codegen/loops.h"
#include "passes/cpu/kernel.h"

namespace abele::passes::cpu {
namespace {

/// Long rows are cut into pieces of this many elements, so that threads can share them.
constexpr int64_t kColumnsPerTask = 2048;

}  // namespace

void walk_map(CpuKernel& kernel, llvm::function_ref<void(codegen::Evaluator&)> body) {
  const int64_t rows = kernel.plan.extents[0];
  const int64_t columns = kernel.plan.extents[1];
  const int64_t pieces = llvm::divideCeilSigned(columns, kColumnsPerTask);
  const int64_t vectors = rows * llvm::divideCeilSigned(columns, kernel.lanes());

  kernel.for_each_task(rows * pieces, vectors * kernel.cost_per_vector(), [&](Index task) {
    const Index row = task / pieces;
    const auto span = codegen::Span::piece(task % pieces, kColumnsPerTask, columns);
    codegen::for_each_vector(kernel.b, span, kernel.lanes(), [&](Index column, int64_t lanes) {
      codegen::Evaluator element(kernel, {{row, column}, lanes});
      body(element);
    });
  });
}

void emit_map(CpuKernel& kernel) {
  walk_map(kernel, [](codegen::Evaluator& element) { element.store_outputs(); });
}

}  // namespace abele::passes::cpu
