#include "frontend/lifting.h"

#include "abele/context.h"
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
thread_local int open_loops = 0;

}  // namespace

Graph trace_lifting(const Blame& blame, std::string_view name, llvm::ArrayRef<InputSpec> parameters,
                    TracedFunction fn) {
  const Ir owner = current_graph(blame).ir();
  // A function that calls itself would otherwise be traced until the stack overflows.
  if (open_traces >= kMaxCallDepth) {
    blame.fail<ValueError>("traced functions nest more than {0} deep; does '{1}' call itself?",
                           kMaxCallDepth, name);
  }
  const llvm::SaveAndRestore deeper(open_traces, open_traces + 1);
  return owner.create_graph(name, [&] {
    std::vector<Tensor> inputs;
    inputs.reserve(parameters.size());
    for (auto [spec, options] : parameters) {
      options.meta_shape = spec.meta_shape;
      inputs.push_back(graph_input(spec.shape, spec.dtype, options, blame.where));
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

Graph trace_loop_body(const Blame& blame, std::string_view name,
                      llvm::ArrayRef<InputSpec> parameters, TracedFunction fn) {
  const llvm::SaveAndRestore deeper(open_loops, open_loops + 1);
  return trace_lifting(blame, name, parameters, fn);
}

void check_carry(const Blame& blame, const std::vector<Tensor>& before,
                 const std::vector<Tensor>& after) {
  if (before.size() != after.size()) {
    blame.fail<ValueError>("the carry has {0} tensors, but the function returned {1}",
                           before.size(), after.size());
  }
  for (const auto [position, given, returned] : llvm::enumerate(before, after)) {
    if (row_of(given).type == row_of(returned).type) continue;
    const std::string reason =
        llvm::formatv("tensor {0} of the carry is {1}, but the function returned {2}", position,
                      describe(row_of(given).type), describe(row_of(returned).type));
    if (given.dtype() != returned.dtype()) blame.fail<TypeError>("{0}", reason);
    blame.fail<ValueError>("{0}", reason);
  }
}

void refuse_shared_writes(CallBuilder& b, const Binding& binding) {
  const llvm::SmallVector<unsigned> written =
      ir::WriteAnalysis(b.state().symbols()).written_inputs(binding.row().with_signature());
  if (written.empty()) return;
  llvm::DenseMap<mlir::Value, unsigned> inputs_on;
  for (const std::int64_t input : binding.row().by_reference) {
    for (const mlir::Value storage : ir::storages_under(binding.arguments[input])) {
      ++inputs_on[storage];
    }
  }
  for (const unsigned input : written) {
    for (const mlir::Value storage : ir::storages_under(binding.arguments[input])) {
      if (inputs_on[storage] <= 1) continue;
      b.fail<ValueError>(
          "the function writes to '{0}', whose storage it also reaches through another argument or "
          "captured tensor",
          b.state().name_of(*binding.tensors[input]));
    }
  }
}

}  // namespace abele::detail

int abele::loop_depth() { return detail::open_loops; }
