#include "passes/fusion/in_place.h"

#include "passes/fusion/kernel_plan.h"
#include "passes/fusion/source.h"

namespace abele::passes {

std::optional<unsigned> destination_of(ir::FusionOp fusion) {
  mlir::Operation* first = fusion.getYield()->getOperand(0).getDefiningOp();
  if (!has_destination(first)) return std::nullopt;
  return mlir::cast<mlir::BlockArgument>(first->getOperand(0)).getArgNumber();
}

// The emitters hold up their side: at each point they load before they store, and a row kernel
// stores only in its last pass over the row.
bool may_overwrite(ir::FusionOp fusion, unsigned input, unsigned output) {
  const mlir::Value old_value = fusion.getBody()->getArgument(input);
  const mlir::Value new_value = fusion.getYield()->getOperand(output);
  if (ir::count_of(old_value) != ir::count_of(new_value) ||
      ir::bytes_of(old_value) != ir::bytes_of(new_value)) {
    return false;
  }

  const absl::StatusOr<KernelPlan> plan = plan_kernel(fusion);
  if (!plan.ok() || !plan->contains(new_value)) return false;
  const Level level = plan->level_of(new_value);
  if (level == Level::whole) return false;

  for (mlir::Operation* member : plan->members) {
    for (mlir::OpOperand& use : member->getOpOperands()) {
      const mlir::Value operand = use.get();
      if (root_of(operand) != old_value) continue;
      if (is_read_as_buffer(use)) return false;
      const std::optional<Source> source =
          trace(operand, plan->access(plan->operand_level(member)));
      if (!source || source->access != plan->access(level)) return false;
    }
  }
  return true;
}

}  // namespace abele::passes
