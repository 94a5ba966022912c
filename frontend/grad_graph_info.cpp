#include <unordered_set>

#include "abele/autodiff.h"
#include "abele/ir.h"
#include "abele/ops/elementwise.h"
#include "frontend/ir_state.h"

namespace abele::transforms {
namespace {

using detail::Blame;

std::vector<Tensor> forward_tensors(const std::vector<ExpectedConnection>& connections) {
  std::vector<Tensor> tensors;
  tensors.reserve(connections.size());
  for (const ExpectedConnection& connection : connections) tensors.push_back(connection.fwd_tensor);
  return tensors;
}

void require_call_of(const Blame& blame, const CallSiteInfo& site, const Graph& graph) {
  if (site.called_graph() != graph) {
    blame.fail<TypeError>("expected a call of '{0}', got one of '{1}'", graph.name(),
                          site.called_graph().name());
  }
  if (mlir::isa<ir::RepeatOp>(detail::row_of(site).op)) {
    blame.fail<TypeError>("expected a call of '{0}', got a repeat of it", graph.name());
  }
}

}  // namespace

std::vector<Tensor> GradGraphInfo::inputs() const { return forward_tensors(expected_inputs); }
std::vector<Tensor> GradGraphInfo::outputs() const { return forward_tensors(expected_outputs); }

InputsDict GradGraphInfo::inputs_dict(const CallSiteInfo& fwd_call_info, Location where) const {
  require_call_of({"inputs_dict", where}, fwd_call_info, forward_graph);
  InputsDict bindings;
  for (const auto [input, connection] : llvm::zip(graph.inputs(), expected_inputs)) {
    if (connection.connection_type != ExpectedConnectionType::Fwd) continue;
    const Tensor value = fwd_call_info.graph_to_parent(connection.fwd_tensor, where);
    bindings.emplace_back(input, Operand(value, detail::kNowhere));
  }
  return bindings;
}

TensorMap<Tensor> GradGraphInfo::fwd_graph_ins_to_grad_parent_outs(
    const CallSiteInfo& grad_call_info, Location where) const {
  require_call_of({"fwd_graph_ins_to_grad_parent_outs", where}, grad_call_info, graph);
  TensorMap<Tensor> gradients;
  for (const auto [input, gradient] : llvm::zip(outputs(), grad_call_info.outputs())) {
    gradients.try_emplace(input, gradient);
  }
  return gradients;
}

TensorMap<Tensor> GradGraphInfo::fwd_parent_ins_to_grad_parent_outs(
    const CallSiteInfo& fwd_call_info, const CallSiteInfo& grad_call_info, Location where) const {
  const Blame blame{"fwd_parent_ins_to_grad_parent_outs", where};
  require_call_of(blame, fwd_call_info, forward_graph);
  require_call_of(blame, grad_call_info, graph);
  TensorMap<Tensor> gradients;
  std::unordered_set<Tensor> served;
  for (const auto [input, gradient] : llvm::zip(outputs(), grad_call_info.outputs())) {
    if (!served.insert(input).second) continue;
    const auto [entry, is_first] =
        gradients.try_emplace(fwd_call_info.graph_to_parent(input, where), gradient);
    if (is_first || !is_floating_point(gradient.dtype())) continue;
    const GraphScope scope = gradient.graph().enter();
    entry->second = ops::add(entry->second, gradient, where);
  }
  return gradients;
}

}  // namespace abele::transforms
