#include "frontend/lifted_graph.h"

#include <utility>

#include "frontend/current.h"
#include "frontend/ops/call_builder.h"
#include "ir/contents.h"
#include "ir/functionalise.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/SaveAndRestore.h"

namespace abele::detail {
namespace {

/// How many functions this thread is in the middle of lifting.
thread_local int open_traces = 0;

Graph trace_lifting(const Blame& blame, std::string_view name, const std::vector<Tensor>& arguments,
                    LiftedGraph::Function fn) {
  const Ir owner = current_graph(blame).ir();
  // A function that calls itself would otherwise be traced until the stack overflows.
  if (open_traces >= kMaxCallDepth) {
    blame.fail<ValueError>("transformed functions nest more than {0} deep; does '{1}' call itself?",
                           kMaxCallDepth, name);
  }
  const llvm::SaveAndRestore deeper(open_traces, open_traces + 1);
  return owner.create_graph(name, [&] {
    std::vector<Tensor> inputs;
    inputs.reserve(arguments.size());
    for (const Tensor& like : arguments) {
      inputs.push_back(graph_input(like.shape(), like.dtype(),
                                   {.name = like.name(), .by_ref = true}, blame.where));
    }
    GraphRow& graph = row_of(get_current_graph());
    graph.lifts_captures = true;
    const llvm::scope_exit stop_lifting([&] { graph.lifts_captures = false; });
    const std::vector<Tensor> results = fn(inputs);
    for (const Tensor& result : results) graph_output(result, blame.where);
    if (graph.inputs.size() != inputs.size() + graph.captures.size()) {
      blame.fail<ValueError>("the function must not call graph_input");
    }
    if (graph.outputs.size() != results.size()) {
      blame.fail<ValueError>("the function must not call graph_output");
    }
  });
}

/// Each input is a copy, so a write to one would not be seen through another of the same storage.
void refuse_shared_writes(CallBuilder& b, const Binding& binding) {
  const llvm::SmallVector<unsigned> written =
      ir::WriteAnalysis(b.state().symbols()).written_inputs(binding.row().with_signature());
  if (written.empty()) return;
  llvm::DenseMap<mlir::Value, unsigned> inputs_on;
  for (const mlir::Value argument : binding.arguments) {
    for (const mlir::Value storage : ir::storages_under(argument)) ++inputs_on[storage];
  }
  for (const unsigned input : written) {
    for (const mlir::Value storage : ir::storages_under(binding.arguments[input])) {
      if (inputs_on[storage] == 1) continue;
      b.fail<ValueError>(
          "the function writes to '{0}', whose storage it also reaches through another argument or "
          "captured tensor",
          b.state().name_of(*binding.tensors[input]));
    }
  }
}

}  // namespace

LiftedGraph::LiftedGraph(const Blame& blame, std::string_view name, std::vector<Tensor> arguments,
                         Function fn)
    : blame_(blame),
      arguments_(std::move(arguments)),
      graph_(trace_lifting(blame, name, arguments_, fn)) {}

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
