#include "frontend/lifted_graph.h"

#include <utility>

#include "frontend/ops/call_builder.h"

namespace abele::detail {
namespace {

std::vector<InputSpec> parameters_like(const std::vector<Tensor>& arguments) {
  std::vector<InputSpec> parameters;
  parameters.reserve(arguments.size());
  for (const Tensor& like : arguments) {
    parameters.push_back({like.spec(), {.name = like.name(), .by_ref = true}});
  }
  return parameters;
}

}  // namespace

LiftedGraph::LiftedGraph(const Blame& blame, std::string_view name, std::vector<Tensor> arguments,
                         TracedFunction fn)
    : blame_(blame),
      arguments_(std::move(arguments)),
      graph_(trace_lifting(blame, name, parameters_like(arguments_), fn)) {}

LiftedGraph::~LiftedGraph() {
  if (!kept_) discard(graph_);
}

std::vector<Tensor> LiftedGraph::parameters() const {
  return graph_.handle().ir()->wrap_all<Tensor>(
      llvm::ArrayRef(row_of(graph_).inputs).take_front(arguments_.size()));
}

std::vector<Tensor> LiftedGraph::captured() const {
  return graph_.handle().ir()->wrap_all<Tensor>(
      llvm::to_vector(llvm::make_first_range(row_of(graph_).captures)));
}

CallInputs LiftedGraph::call_inputs() const {
  return collect_arguments(blame_.where, arguments_, captured());
}

void LiftedGraph::check_call() const {
  CallBuilder rehearsal(blame_.function, blame_.where);
  refuse_shared_writes(rehearsal, rehearsal.bind(graph_, call_inputs()));
}

CallSiteInfo LiftedGraph::call() const {
  check_call();
  return ops::call_with_info({graph_, blame_.where}, call_inputs());
}

}  // namespace abele::detail
