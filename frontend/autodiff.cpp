#include "abele/autodiff.h"

#include <utility>

#include "abele/ir.h"
#include "autodiff/custom_gradient.h"
#include "autodiff/differentiate.h"
#include "frontend/ir_state.h"
#include "frontend/types.h"
#include "ir/builder.h"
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

  bool is_under_control_flow(ir::GraphOp graph) const override {
    return llvm::any_of(state_.graphs[state_.index_of(graph)].sites,
                        [&](Index site) { return !mlir::isa<ir::CallOp>(state_.sites[site].op); });
  }

  void append_saved_values(ir::GraphOp graph, mlir::ValueRange values) override {
    const Index index = state_.index_of(graph);
    state_.append_outputs(index, tensors_of(index, values));
  }

  void adopt(const autodiff::GradientGraph& gradient) override {
    ir::GraphOp op = gradient.graph;
    const GraphRow& forward = state_.graphs[state_.index_of(gradient.forward)];
    const Index index = state_.add_subgraph(forward.stem + "_grad", op);
    for (const auto [input, argument] : llvm::zip_equal(op.getArguments(), gradient.arguments)) {
      const Index tensor = tensor_for(forward, argument);
      const std::string name = state_.name_of(tensor);
      state_.add_input(index, input, argument.kind == Kind::output_gradient ? name + "_grad" : name,
                       state_.tensors[tensor].meta_shape);
    }
    std::vector<Shape> meta_shapes;
    meta_shapes.reserve(gradient.required.size());
    for (const unsigned input : gradient.required) {
      meta_shapes.push_back(state_.tensors[forward.inputs[input]].meta_shape);
    }
    separate_results(index, meta_shapes);
    adopt_body(index);
    for (const auto [output, meta_shape] : llvm::zip(state_.graphs[index].outputs, meta_shapes)) {
      state_.tensors[output].meta_shape = meta_shape;
    }
  }

  void adopt_part(ir::GraphOp forward, ir::GraphOp part) override {
    const Index index =
        state_.add_subgraph(state_.graphs[state_.index_of(forward)].stem + "_grad_part", part);
    for (const mlir::BlockArgument input : part.getArguments()) {
      state_.add_input(index, input, detail::kDefaultName);
    }
    adopt_body(index);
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

  /// A tensor has one meta_shape, so a value that would need another as a result is copied.
  void separate_results(Index graph, llvm::ArrayRef<Shape> meta_shapes) {
    GraphRow& row = state_.graphs[graph];
    llvm::DenseMap<mlir::Value, Shape> claimed;
    for (const Index input : row.inputs) {
      claimed[state_.tensors[input].value] = state_.tensors[input].meta_shape;
    }
    ir::ReturnOp end = row.op.getReturn();
    for (const auto [result, meta_shape] : llvm::zip(end->getOpOperands(), meta_shapes)) {
      if (claimed.try_emplace(result.get(), meta_shape).first->second == meta_shape) continue;
      result.set(ir::Builder(result.get().getLoc(), end).make<ir::CopyOp>(result.get()));
    }
  }

  void adopt_body(Index graph) {
    state_.adopt_ops(graph);
    GraphRow& row = state_.graphs[graph];
    for (const Index output : tensors_of(graph, row.op.getReturn().getValues())) {
      row.declared_outputs.push_back(state_.note_output(graph, output));
    }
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
    if (row_of(own).type != row_of(forward).type) {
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
    if (graph.ir() != root.ir() || graph.is_program() || row_of(graph).discarded) {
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

/// The graphs that `root` reaches, itself first, without going into those whose gradients are the
/// user's.
llvm::SetVector<Index> graphs_under(const Graph& root, const GradGraphInfos& given) {
  IrState& state = *root.handle().ir();
  llvm::SetVector<Index> reached;
  reached.insert(root.handle().index());
  for (std::size_t next = 0; next < reached.size(); ++next) {
    for (const Index callee : state.graphs[reached[next]].callees) {
      if (given.contains(state.wrap<Graph>(callee))) continue;
      if (!autodiff::has_custom_gradient(state.graphs[callee].op)) reached.insert(callee);
    }
  }
  return reached;
}

/// PopXL differentiates no graph that mutates.
void refuse_mutation(const Blame& blame, const Graph& root, const GradGraphInfos& given) {
  IrState& state = *root.handle().ir();
  for (const Index index : graphs_under(root, given)) {
    GraphRow& graph = state.graphs[index];
    const auto writes = graph.op.getOps<ir::AssignOp>();
    if (writes.empty()) continue;
    ir::AssignOp write = *writes.begin();
    const std::optional<Index> op = state.op_of(write);
    blame.fail<CoreError>("'{0}' has the in-place op {1} at {2}; use the form that makes a copy",
                          graph.name, op ? state.ops[*op].kind : "assign",
                          ir::describe(write.getLoc()));
  }
}

/// One call of the user's, with its arguments checked.
class Differentiation {
 public:
  Differentiation(const Graph& root, const AutodiffOptions& options, Location where)
      : editor_(*root.handle().ir()) {
    const Blame blame{"autodiff", where};
    if (root.is_program()) {
      blame.fail<ValueError>("'{0}' is a program; differentiate a subgraph", root.name());
    }
    if (row_of(root).discarded) {
      blame.fail<ValueError>("'{0}' was discarded when its function threw", root.name());
    }
    if (row_of(root).lifts_captures) {
      blame.fail<ValueError>("'{0}' is still being traced, and may gain inputs", root.name());
    }
    const std::vector<Tensor> inputs = root.inputs();
    const std::vector<Tensor> outputs = root.outputs();
    request_ = {
        .graph = row_of(root).with_signature(),
        .provided =
            Positions(blame, root, "output", outputs).of(options.grads_provided.value_or(outputs)),
        .required =
            Positions(blame, root, "input", inputs).of(options.grads_required.value_or(inputs))};
    for (const auto& [forward, info] : options.called_graphs_grad_info) {
      given_.push_back(from_given(blame, root, forward, info));
    }
    if (root.ir().flavour() == Flavour::popxl) {
      refuse_mutation(blame, root, options.called_graphs_grad_info);
    }
  }

  /// The gradient graphs that the request takes, that of the root last.
  std::vector<GradGraphInfo> run() {
    std::vector<GradGraphInfo> infos;
    for (const auto& gradient : unwrap(autodiff::differentiate(request_, given_, editor_))) {
      infos.push_back(editor_.info_of(gradient));
    }
    return infos;
  }

  /// The gradient of a callee for all of its own outputs and inputs, if it has one.
  std::optional<GradGraphInfo> run_in_full(GraphRow& callee) {
    autodiff::Request request{.graph = callee.with_signature()};
    llvm::append_range(request.provided, callee.declared_outputs);
    llvm::append_range(request.required, llvm::seq(callee.op.getNumArguments()));
    const auto gradients = autodiff::differentiate(request, given_, editor_);
    return gradients.ok() ? std::optional(editor_.info_of(gradients->back())) : std::nullopt;
  }

 private:
  TableEditor editor_;
  autodiff::Request request_;
  std::vector<autodiff::GradientGraph> given_;
};

/// Whether `info` serves any call of its forward graph.
bool is_full(const GradGraphInfo& info) {
  const GraphRow& forward = row_of(info.forward_graph);
  const std::size_t seeds = llvm::count_if(info.expected_inputs, [](const auto& input) {
    return input.connection_type == ExpectedConnectionType::FwdGrad;
  });
  return seeds >= forward.declared_outputs.size() &&
         info.expected_outputs.size() == forward.inputs.size();
}

}  // namespace

GradGraphInfo autodiff(const Graph& graph, const AutodiffOptions& options, Location where) {
  return Differentiation(graph, options, where).run().back();
}

GradGraphInfos autodiff_all(const Graph& graph, const AutodiffOptions& options, Location where) {
  Differentiation differentiation(graph, options, where);
  const std::vector<GradGraphInfo> built = differentiation.run();
  GradGraphInfos all = options.called_graphs_grad_info;
  all.insert_or_assign(graph, built.back());
  // A call gets only the gradients that it needs, but the result may be given for other callers.
  for (const GradGraphInfo& info : built) {
    if (is_full(info)) all.try_emplace(info.forward_graph, info);
  }
  IrState& state = *graph.handle().ir();
  for (const Index index : graphs_under(graph, options.called_graphs_grad_info)) {
    const auto callee = state.wrap<Graph>(index);
    if (all.contains(callee)) continue;
    if (auto info = differentiation.run_in_full(row_of(callee))) all.emplace(callee, *info);
  }
  // What is left has no full gradient, as when a while loop lies on the path of some input.
  for (const GradGraphInfo& info : built) all.try_emplace(info.forward_graph, info);
  return all;
}

}  // namespace abele::transforms
