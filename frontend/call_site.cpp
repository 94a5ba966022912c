#include <optional>
#include <utility>

#include "abele/ops/call.h"
#include "abele/ops/control_flow.h"
#include "frontend/ir_state.h"
#include "ir/invocation.h"
#include "llvm/ADT/TypeSwitch.h"

namespace abele {
namespace {

using detail::Blame;
using detail::Index;
using detail::row_of;

std::int64_t checked(const Blame& blame, std::int64_t position, std::size_t count) {
  if (position < 0 || std::cmp_greater_equal(position, count)) {
    blame.fail<IndexError>("index {0} is out of range [0, {1})", position, count);
  }
  return position;
}

/// The result of `site` that holds an output of the called graph, if any does.
std::optional<std::int64_t> result_for(const detail::SiteRow& site, std::int64_t output) {
  auto repeat = mlir::dyn_cast<ir::RepeatOp>(site.op);
  if (!repeat) return output;
  const llvm::ArrayRef<std::int64_t> carried = repeat.getCarried();
  const auto* found = llvm::find(carried, output);
  return found != carried.end() ? std::optional(found - carried.begin()) : std::nullopt;
}

/// The positions to which `tensor` was passed: at least one.
std::vector<std::int64_t> slots_of(const Blame& blame, const CallSiteInfo& site,
                                   const Tensor& tensor) {
  std::vector<std::int64_t> slots;
  for (const auto [position, input] : llvm::enumerate(site.inputs())) {
    if (input.same_as(tensor)) slots.push_back(static_cast<std::int64_t>(position));
  }
  if (slots.empty()) {
    blame.fail<ValueError>("tensor '{0}' was not passed to this call of '{1}'", tensor.id(),
                           site.called_graph().name());
  }
  return slots;
}

template <typename Op>
void pass_by_reference(Op call, llvm::ArrayRef<std::int64_t> slots) {
  std::vector<std::int64_t> all = call.getByReference();
  llvm::append_range(all, slots);
  llvm::sort(all);
  all.erase(llvm::unique(all), all.end());
  call.setByReference(all);
}

detail::SiteRow& row_of(const ConditionalSiteInfo& site) {
  return site.handle().ir()->sites[site.handle().index()];
}

ir::Invocation branch_of(const ConditionalSiteInfo& site, bool then_branch) {
  return ir::invocations_of(row_of(site).op)[then_branch ? 0 : 1];
}

/// `position`, which must be that of an input that goes to a branch.
std::int64_t branch_input(const Blame& blame, const ConditionalSiteInfo& site,
                          std::int64_t position) {
  if (position == 0) blame.fail<IndexError>("input 0 is the condition, which goes to no branch");
  return checked(blame, position, row_of(site).inputs.size());
}

Graph graph_of(const ConditionalSiteInfo& site, bool then_branch) {
  return then_branch ? site.called_graph().first : site.called_graph().second;
}

}  // namespace

Graph CallSiteInfo::called_graph() const { return handle_.ir()->wrap<Graph>(row_of(*this).callee); }

std::vector<Tensor> CallSiteInfo::inputs() const {
  return handle_.ir()->wrap_all<Tensor>(row_of(*this).inputs);
}

std::vector<Tensor> CallSiteInfo::outputs() const {
  return handle_.ir()->wrap_all<Tensor>(row_of(*this).outputs);
}

Tensor CallSiteInfo::parent_input(std::int64_t idx, Location where) const {
  const std::vector<Index>& inputs = row_of(*this).inputs;
  return handle_.ir()->wrap<Tensor>(inputs[checked({"parent_input", where}, idx, inputs.size())]);
}

Tensor CallSiteInfo::parent_output(std::int64_t idx, Location where) const {
  const std::vector<Index>& outputs = row_of(*this).outputs;
  return handle_.ir()->wrap<Tensor>(
      outputs[checked({"parent_output", where}, idx, outputs.size())]);
}

Tensor CallSiteInfo::graph_to_parent(const Tensor& graph_tensor, Location where) const {
  if (called_graph().contains(graph_tensor)) {
    const detail::TensorRow& row = row_of(graph_tensor);
    if (row.as_input) return parent_input(*row.as_input);
    const auto result = row.as_output ? result_for(row_of(*this), *row.as_output) : std::nullopt;
    if (result) return parent_output(*result);
  }
  Blame{"graph_to_parent", where}.fail<ValueError>(
      "tensor '{0}' is no input or output of this call of '{1}'", graph_tensor.id(),
      called_graph().name());
}

Tensor CallSiteInfo::parent_to_graph(const Tensor& parent_tensor, Location where) const {
  const std::int64_t slot = slots_of({"parent_to_graph", where}, *this, parent_tensor).front();
  return handle_.ir()->wrap<Tensor>(row_of(called_graph()).inputs[slot]);
}

std::int64_t CallSiteInfo::graph_to_parent_input_index(std::int64_t idx, Location where) const {
  return checked({"graph_to_parent_input_index", where}, idx, row_of(*this).inputs.size());
}

std::int64_t CallSiteInfo::parent_to_graph_input_index(std::int64_t idx, Location where) const {
  return checked({"parent_to_graph_input_index", where}, idx, row_of(*this).inputs.size());
}

std::int64_t CallSiteInfo::graph_to_parent_output_index(std::int64_t idx, Location where) const {
  const Blame blame{"graph_to_parent_output_index", where};
  const std::optional<std::int64_t> result =
      result_for(row_of(*this), checked(blame, idx, row_of(called_graph()).outputs.size()));
  if (!result) blame.fail<IndexError>("the repeat ignores output {0}", idx);
  return *result;
}

std::int64_t CallSiteInfo::parent_to_graph_output_index(std::int64_t idx, Location where) const {
  const detail::SiteRow& site = row_of(*this);
  checked({"parent_to_graph_output_index", where}, idx, site.outputs.size());
  auto repeat = mlir::dyn_cast<ir::RepeatOp>(site.op);
  return repeat ? repeat.getCarried()[idx] : idx;
}

void CallSiteInfo::set_parent_input_modified(const Tensor& parent_tensor, Location where) const {
  const auto slots = slots_of({"set_parent_input_modified", where}, *this, parent_tensor);
  llvm::TypeSwitch<mlir::Operation*>(row_of(*this).op)
      .Case<ir::CallOp, ir::RepeatOp>([&](auto call) { pass_by_reference(call, slots); });
}

std::pair<Graph, Graph> ConditionalSiteInfo::called_graph() const {
  const detail::SiteRow& site = row_of(*this);
  return {handle_.ir()->wrap<Graph>(site.callee), handle_.ir()->wrap<Graph>(*site.else_callee)};
}

// What concerns only the caller is the same for every kind of site.
std::vector<Tensor> ConditionalSiteInfo::inputs() const { return CallSiteInfo(handle_).inputs(); }
std::vector<Tensor> ConditionalSiteInfo::outputs() const { return CallSiteInfo(handle_).outputs(); }

Tensor ConditionalSiteInfo::parent_input(std::int64_t idx, Location where) const {
  return CallSiteInfo(handle_).parent_input(idx, where);
}

Tensor ConditionalSiteInfo::parent_output(std::int64_t idx, Location where) const {
  return CallSiteInfo(handle_).parent_output(idx, where);
}

Tensor ConditionalSiteInfo::graph_to_parent(const Tensor& graph_tensor, Location where) const {
  for (const bool then_branch : {true, false}) {
    if (!graph_of(*this, then_branch).contains(graph_tensor)) continue;
    const ir::Invocation branch = branch_of(*this, then_branch);
    const detail::TensorRow& row = row_of(graph_tensor);
    if (row.as_input) return parent_input(branch.first_input + *row.as_input);
    for (const auto [result, output] : llvm::enumerate(branch.outputs)) {
      if (row_of(graph_tensor.graph()).outputs[output] == graph_tensor.handle().index()) {
        return parent_output(result);
      }
    }
  }
  Blame{"graph_to_parent", where}.fail<ValueError>(
      "tensor '{0}' is no input or output of this conditional's branches", graph_tensor.id());
}

Tensor ConditionalSiteInfo::parent_to_graph(const Tensor& parent_tensor, Location where) const {
  for (const auto [position, input] : llvm::enumerate(inputs())) {
    if (position == 0 || !input.same_as(parent_tensor)) continue;
    return graph_of(*this, is_parent_index_in_then_branch(position))
        .inputs()[parent_to_graph_input_index(position)];
  }
  Blame{"parent_to_graph", where}.fail<ValueError>(
      "tensor '{0}' was passed to neither of this conditional's branches", parent_tensor.id());
}

bool ConditionalSiteInfo::is_parent_index_in_then_branch(std::int64_t idx, Location where) const {
  const Blame blame{"is_parent_index_in_then_branch", where};
  return branch_input(blame, *this, idx) < branch_of(*this, false).first_input;
}

std::int64_t ConditionalSiteInfo::graph_to_parent_input_index(std::int64_t idx, bool then_branch,
                                                              Location where) const {
  const ir::Invocation branch = branch_of(*this, then_branch);
  return branch.first_input +
         checked({"graph_to_parent_input_index", where}, idx, branch.input_count);
}

std::int64_t ConditionalSiteInfo::parent_to_graph_input_index(std::int64_t idx,
                                                              Location where) const {
  branch_input({"parent_to_graph_input_index", where}, *this, idx);
  return idx - branch_of(*this, is_parent_index_in_then_branch(idx)).first_input;
}

std::int64_t ConditionalSiteInfo::graph_to_parent_output_index(std::int64_t idx, bool then_branch,
                                                               Location where) const {
  const Blame blame{"graph_to_parent_output_index", where};
  checked(blame, idx, row_of(graph_of(*this, then_branch)).outputs.size());
  const ir::Invocation branch = branch_of(*this, then_branch);
  const auto* found = llvm::find(branch.outputs, idx);
  if (found == branch.outputs.end())
    blame.fail<IndexError>("the conditional ignores output {0}", idx);
  return found - branch.outputs.begin();
}

std::int64_t ConditionalSiteInfo::parent_to_graph_output_index(std::int64_t idx, bool then_branch,
                                                               Location where) const {
  const ir::Invocation branch = branch_of(*this, then_branch);
  return branch
      .outputs[checked({"parent_to_graph_output_index", where}, idx, branch.outputs.size())];
}

}  // namespace abele
