#include "abele/autodiff.h"

#include <utility>

#include "abele/ir.h"
#include "autodiff/differentiate.h"
#include "frontend/ir_state.h"
#include "frontend/types.h"
#include "runtime/status.h"

namespace abele::transforms {
namespace {

using detail::Blame;
using detail::GraphRow;
using detail::Index;
using detail::IrState;
using detail::row_of;
using Kind = autodiff::Argument::Kind;

/// Keeps the tables of an Ir in step with the transform's edits.
class TableEditor final : public autodiff::Editor {
 public:
  explicit TableEditor(IrState& state) : state_(state) {}

  const mlir::SymbolTable& symbols() const override { return state_.symbols(); }

  void append_saved_values(ir::GraphOp graph, mlir::ValueRange values) override {
    const Index index = state_.index_of(graph);
    state_.append_outputs(index, tensors_of(index, values));
  }

  void adopt(const autodiff::GradientGraph& gradient) override {
    ir::GraphOp op = gradient.graph;
    const GraphRow& forward = state_.graphs[state_.index_of(gradient.forward)];
    const Index index = state_.add_subgraph(forward.stem + "_grad", op);
    for (const auto [input, argument] : llvm::zip_equal(op.getArguments(), gradient.arguments)) {
      const std::string name = state_.name_of(tensor_for(forward, argument));
      state_.add_input(index, input,
                       argument.kind == Kind::output_gradient ? name + "_grad" : name);
    }
    for (ir::CallOp call : llvm::make_early_inc_range(op.getOps<ir::CallOp>())) {
      auto callee = symbols().lookup<ir::GraphOp>(call.getCallee());
      // A given gradient graph may be the forward graph, which has only just gained outputs.
      call = ir::grow_call(call, callee);
      state_.add_site(index, state_.index_of(callee), call, tensors_of(index, call.getInputs()),
                      detail::kDefaultName);
    }
    for (const Index output : tensors_of(index, op.getReturn().getValues())) {
      state_.graphs[index].declared_outputs.push_back(state_.note_output(index, output));
    }
  }

  GradGraphInfo info_of(const autodiff::GradientGraph& gradient) const {
    GradGraphInfo info{.graph = state_.wrap<Graph>(state_.index_of(gradient.graph)),
                       .forward_graph = state_.wrap<Graph>(state_.index_of(gradient.forward))};
    const GraphRow& forward = row_of(info.forward_graph);
    for (const autodiff::Argument& argument : gradient.arguments) {
      const auto type = argument.kind == Kind::output_gradient ? ExpectedConnectionType::FwdGrad
                                                               : ExpectedConnectionType::Fwd;
      info.expected_inputs.push_back({type, state_.wrap<Tensor>(tensor_for(forward, argument))});
    }
    for (const unsigned input : gradient.required) {
      info.expected_outputs.push_back(
          {ExpectedConnectionType::FwdGrad, state_.wrap<Tensor>(forward.inputs[input])});
    }
    return info;
  }

 private:
  static Index tensor_for(const GraphRow& forward, const autodiff::Argument& argument) {
    return (argument.kind == Kind::input ? forward.inputs : forward.outputs)[argument.position];
  }

  std::vector<Index> tensors_of(Index graph, mlir::ValueRange values) {
    std::vector<Index> tensors;
    for (const mlir::Value value : values) tensors.push_back(state_.tensor_of(graph, value));
    return tensors;
  }

  IrState& state_;
};

/// Finds tensors among the inputs or the outputs of a graph.
class Positions {
 public:
  Positions(const Blame& blame, const Graph& graph, std::string_view side,
            const std::vector<Tensor>& tensors)
      : blame_(blame), graph_(graph), side_(side) {
    for (const auto [position, tensor] : llvm::enumerate(tensors)) {
      remaining_[tensor].push_back(position);
    }
  }

  /// A tensor that is several outputs gives their positions in turn, and then stays at the last.
  unsigned next(const Tensor& tensor) {
    const auto found = remaining_.find(tensor);
    if (found == remaining_.end()) {
      blame_.fail<ValueError>("tensor '{0}' is no {1} of '{2}'", tensor.id(), side_, graph_.name());
    }
    auto& positions = found->second;
    const unsigned position = positions.front();
    if (positions.size() > 1) positions.erase(positions.begin());
    return position;
  }

  std::vector<unsigned> of(const std::vector<Tensor>& tensors) {
    std::vector<unsigned> positions;
    positions.reserve(tensors.size());
    for (const Tensor& tensor : tensors) positions.push_back(next(tensor));
    return positions;
  }

 private:
  Blame blame_;
  Graph graph_;
  std::string_view side_;
  TensorMap<llvm::SmallVector<unsigned, 1>> remaining_;
};

void check_connections(const Blame& blame, const GradGraphInfo& info, std::string_view side,
                       const std::vector<Tensor>& actual, const std::vector<Tensor>& expected) {
  if (actual.size() != expected.size()) {
    blame.fail<ValueError>("'{0}' has {1} {2}s, but its GradGraphInfo lists {3}", info.graph.name(),
                           actual.size(), side, expected.size());
  }
  for (const auto [position, own, forward] : llvm::enumerate(actual, expected)) {
    if (own.spec() != forward.spec()) {
      blame.fail<ValueError>("{0} {1} of '{2}' is {3}, but stands for '{4}', which is {5}", side,
                             position, info.graph.name(), detail::describe(row_of(own).type),
                             forward.id(), detail::describe(row_of(forward).type));
    }
  }
}

/// Checks what the user gave as the gradient of `forward`, for use under `root`.
autodiff::GradientGraph from_given(const Blame& blame, const Graph& root, const Graph& forward,
                                   const GradGraphInfo& info) {
  if (info.forward_graph != forward) {
    blame.fail<ValueError>("the GradGraphInfo given for '{0}' is that of '{1}'", forward.name(),
                           info.forward_graph.name());
  }
  for (const Graph& graph : {forward, info.graph}) {
    if (graph.ir() != root.ir() || graph.is_program()) {
      blame.fail<ValueError>("'{0}' is no subgraph of this Ir", graph.name());
    }
  }
  if (row_of(root).depth - row_of(forward).depth + row_of(info.graph).depth >
      detail::kMaxCallDepth) {
    blame.fail<ValueError>("with '{0}', calls could nest more than {1} deep", info.graph.name(),
                           detail::kMaxCallDepth);
  }
  // As after autodiff of the gradient graph itself, it may have gained outputs.
  std::vector<Tensor> results = info.graph.outputs();
  if (results.size() > info.expected_outputs.size()) {
    results.erase(results.begin() + std::ssize(info.expected_outputs), results.end());
  }
  check_connections(blame, info, "input", info.graph.inputs(), info.inputs());
  check_connections(blame, info, "output", results, info.outputs());

  autodiff::GradientGraph gradient{
      .forward = row_of(forward).with_signature(),
      .graph = row_of(info.graph).with_signature(),
      .required = Positions(blame, forward, "input", forward.inputs()).of(info.outputs())};
  Positions seeds(blame, forward, "output", forward.outputs());
  Positions values = seeds;
  for (const auto& [type, tensor] : info.expected_inputs) {
    const std::optional<unsigned> input = row_of(tensor).as_input;
    if (type == ExpectedConnectionType::FwdGrad) {
      gradient.arguments.push_back({Kind::output_gradient, seeds.next(tensor)});
    } else if (input && forward.contains(tensor)) {
      gradient.arguments.push_back({Kind::input, *input});
    } else {
      gradient.arguments.push_back({Kind::output, values.next(tensor)});
    }
  }
  return gradient;
}

/// The gradient graphs that it built, that of `graph` last.
std::vector<GradGraphInfo> differentiate(const Graph& graph, const AutodiffOptions& options,
                                         Location where) {
  const Blame blame{"autodiff", where};
  if (graph.is_program()) {
    blame.fail<ValueError>("'{0}' is a program; differentiate a subgraph", graph.name());
  }
  const std::vector<Tensor> inputs = graph.inputs();
  const std::vector<Tensor> outputs = graph.outputs();
  const autodiff::Request request{
      .graph = row_of(graph).with_signature(),
      .provided =
          Positions(blame, graph, "output", outputs).of(options.grads_provided.value_or(outputs)),
      .required =
          Positions(blame, graph, "input", inputs).of(options.grads_required.value_or(inputs))};
  std::vector<autodiff::GradientGraph> given;
  for (const auto& [forward, info] : options.called_graphs_grad_info) {
    given.push_back(from_given(blame, graph, forward, info));
  }

  TableEditor editor(*graph.handle().ir());
  std::vector<GradGraphInfo> infos;
  for (const auto& gradient : unwrap(autodiff::differentiate(request, given, editor))) {
    infos.push_back(editor.info_of(gradient));
  }
  return infos;
}

}  // namespace

GradGraphInfo autodiff(const Graph& graph, const AutodiffOptions& options, Location where) {
  return differentiate(graph, options, where).back();
}

GradGraphInfos autodiff_all(const Graph& graph, const AutodiffOptions& options, Location where) {
  const auto breadth = [](const GradGraphInfo& info) { return info.expected_outputs.size(); };
  GradGraphInfos all = options.called_graphs_grad_info;
  all.erase(graph);
  for (const GradGraphInfo& info : differentiate(graph, options, where)) {
    // Calls of one graph may need different gradients of it. The widest is the most reusable.
    GradGraphInfo& kept = all.try_emplace(info.forward_graph, info).first->second;
    if (breadth(info) > breadth(kept)) kept = info;
  }
  return all;
}

}  // namespace abele::transforms
