#include "abele/ops/control_flow.h"
#include "frontend/ops/call_builder.h"
#include "llvm/ADT/SmallVectorExtras.h"

namespace abele {
namespace {

using detail::Binding;
using detail::describe;

llvm::SmallVector<mlir::Type> declared_types(const Binding& branch) {
  const llvm::ArrayRef<mlir::Type> all = branch.row().with_signature().getResultTypes();
  return llvm::map_to_vector(branch.row().declared_outputs,
                             [&](std::int64_t position) { return all[position]; });
}

llvm::SmallVector<mlir::Type> common_types(const detail::CallBuilder& b, const Binding& then_call,
                                           const Binding& else_call) {
  llvm::SmallVector<mlir::Type> types = declared_types(then_call);
  const llvm::SmallVector<mlir::Type> others = declared_types(else_call);
  if (types.size() != others.size()) {
    b.fail<ValueError>("'{0}' has {1} outputs, but '{2}' has {3}", then_call.callee.name(),
                       types.size(), else_call.callee.name(), others.size());
  }
  for (const auto [position, type, other] : llvm::enumerate(types, others)) {
    if (type == other) continue;
    b.mismatch(
        type, other,
        llvm::formatv("output {0} is {1} in '{2}', but {3} in '{4}'", position, describe(type),
                      then_call.callee.name(), describe(other), else_call.callee.name()));
  }
  const auto meta_shape_of = [&](const Binding& branch, std::size_t position) {
    const detail::GraphRow& row = branch.row();
    return b.state().tensors[row.outputs[row.declared_outputs[position]]].meta_shape;
  };
  for (const std::size_t position : llvm::seq(types.size())) {
    b.common_meta_shape(meta_shape_of(then_call, position), meta_shape_of(else_call, position));
  }
  return types;
}

}  // namespace

ConditionalSiteInfo ops::conditional_with_info(const Tensor& cond, const Graph& then_branch,
                                               const Graph& else_branch,
                                               const CallInputs& then_inputs,
                                               const CallInputs& else_inputs, Location where) {
  detail::CallBuilder b("conditional", where);
  const mlir::Value condition = b.use(cond);
  b.require_condition("the condition", condition.getType());
  const Binding then_call = b.bind(then_branch, then_inputs);
  const Binding else_call = b.bind(else_branch, else_inputs);
  auto op = ir::ConditionalOp::create(
      b, common_types(b, then_call, else_call), condition, then_call.row().op.getSymName(),
      else_call.row().op.getSymName(), then_call.arguments, else_call.arguments,
      then_call.row().declared_outputs, else_call.row().declared_outputs, then_call.by_reference(),
      else_call.by_reference());
  return b.state().wrap<ConditionalSiteInfo>(
      b.finish_site(op, {b.local(cond).handle().index()}, {then_call, else_call}));
}

}  // namespace abele
