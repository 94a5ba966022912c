#include "passes/codegen/evaluator.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "passes/codegen/loops.h"

namespace abele::passes::codegen {

namespace arith = mlir::arith;
namespace vector = mlir::vector;

// The recursion is no deeper than a kernel has members, and the fuser bounds that.
mlir::Value Evaluator::get(mlir::Value value) {
  if (const mlir::Value known = vectors_.lookup(value)) return known;

  const KernelPlan& plan = kernel_.plan;
  const mlir::Value root = root_of(value);
  mlir::Value result;
  if (!plan.contains(root)) {
    // The plan has shown that this succeeds.
    result = fetch(*trace(value, plan.access(level_)));
  } else if (plan.level_of(root) != level_) {
    result = stretch(kernel_.b, row_->vectors_.at(root), point_.lanes);
  } else {
    result = root == value ? compute(root.getDefiningOp()) : get(root);
  }
  return vectors_[value] = result;
}

mlir::Value Evaluator::compute(mlir::Operation* member) {
  const Values operands =
      llvm::map_to_vector(member->getOperands(), [&](mlir::Value operand) { return get(operand); });
  kernel_.b.setLoc(member->getLoc());
  const mlir::Value result = emit_elementwise(kernel_.b, member, operands);
  if (auto check = mlir::dyn_cast<ir::CheckIndexOp>(member)) {
    report_stray_index(check, operands.front(), result);
  }
  return result;
}

mlir::Value Evaluator::fetch(const Source& source) {
  ArithBuilder& b = kernel_.b;
  const int64_t lanes = point_.lanes;
  if (auto constant = source.root.getDefiningOp<ir::ConstantOp>()) {
    return b.splat(constant.getValue(), lanes);
  }

  const auto [offset, stride] = locate(source.access);
  if (!source.root.getDefiningOp<ir::IotaOp>()) {
    return (kernel_.input(source.root) + offset).load(lanes, stride);
  }

  const mlir::Type element = register_type(ir::element_of(source.root));
  const auto type = mlir::VectorType::get(lanes, element);
  llvm::SmallVector<llvm::APInt> steps;
  for (int64_t lane = 0; lane < lanes; ++lane) {
    steps.push_back(llvm::APInt(64, lane * stride).trunc(element.getIntOrFloatBitWidth()));
  }
  mlir::Value first = offset.value(b);
  if (first.getType() != element) first = b.make<arith::TruncIOp>(element, first);
  const mlir::Value start = b.make<vector::BroadcastOp>(type, first);
  return b.make<arith::AddIOp>(
      start, b.make<arith::ConstantOp>(mlir::DenseElementsAttr::get(type, steps)));
}

std::pair<Index, int64_t> Evaluator::locate(const ir::Access& access) const {
  const llvm::ArrayRef<int64_t> extents = kernel_.plan.extents;
  const auto loops = *access.by_loop(extents);
  Index offset = 0;
  for (const auto [digits, index, extent] : llvm::zip_equal(loops, point_.indices, extents)) {
    for (const ir::Access::Digit& digit : digits) {
      const Index count = index / digit.period;
      const bool wraps = digit.period * digit.size < extent;
      offset = offset + (wraps ? count % digit.size : count) * digit.stride;
    }
  }
  return {offset, loops.back().empty() ? 0 : loops.back().front().stride};
}

void Evaluator::report_stray_index(ir::CheckIndexOp check, mlir::Value index, mlir::Value clamped) {
  ArithBuilder& b = kernel_.b;
  const auto checks = kernel_.body().getOps<ir::CheckIndexOp>();
  const int64_t number = std::distance(checks.begin(), llvm::find(checks, check));

  const mlir::Value stray = b.make<arith::CmpIOp>(arith::CmpIPredicate::ne, index, clamped);
  if_then(b, b.make<vector::ReductionOp>(vector::CombiningKind::OR, stray), [&] {
    mlir::Value first = b.make<vector::ExtractOp>(index, point_.lanes - 1);
    for (int64_t lane = point_.lanes - 2; lane >= 0; --lane) {
      const mlir::Value is_stray = b.make<vector::ExtractOp>(stray, lane);
      first = b.make<arith::SelectOp>(is_stray, b.make<vector::ExtractOp>(index, lane), first);
    }
    if (first.getType() != b.getI64Type()) {
      first = ir::is_unsigned(ir::element_of(check))
                  ? b.make<arith::ExtUIOp>(b.getI64Type(), first)
                  : b.make<arith::ExtSIOp>(b.getI64Type(), first);
    }
    kernel_.record_fault(number, first);
  });
}

void Evaluator::store_outputs() {
  const auto outputs = kernel_.outputs(level_);
  if (outputs.empty()) return;
  for (mlir::OpOperand* output : outputs) get(output->get());
  const Index offset = locate(kernel_.plan.access(level_)).first;
  for (mlir::OpOperand* output : outputs)
    (kernel_.output(*output) + offset).store(get(output->get()));
}

}  // namespace abele::passes::codegen
