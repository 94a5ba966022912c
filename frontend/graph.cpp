#include "abele/graph.h"

#include "abele/ir.h"
#include "abele/tracing.h"
#include "frontend/current.h"
#include "frontend/op_builder.h"

namespace abele {
namespace {

using detail::row_of;

void require_subgraph(const detail::OpBuilder& b) {
  if (b.graph().is_program()) {
    b.fail<ValueError>("'{0}' is a program, which has streams in place of inputs and outputs",
                       b.graph().name());
  }
}

std::vector<Tensor> keep_if(std::vector<Tensor> tensors, bool (Tensor::*test)() const) {
  std::erase_if(tensors, std::not_fn(test));
  return tensors;
}

}  // namespace

GraphScope Graph::enter() const { return GraphScope(*this); }
std::string Graph::name() const { return row_of(*this).name; }
Ir Graph::ir() const { return Ir(handle_.ir()); }
Graph Graph::main_graph() const { return ir().main_graph(); }
bool Graph::is_program() const { return row_of(*this).is_program(); }

std::vector<Tensor> Graph::inputs() const {
  return handle_.ir()->wrap_all<Tensor>(row_of(*this).inputs);
}

std::vector<Tensor> Graph::outputs() const {
  return handle_.ir()->wrap_all<Tensor>(row_of(*this).outputs);
}

std::vector<Tensor> Graph::tensors() const {
  std::vector<detail::Index> members;
  if (is_program()) {
    // Programs share their variables.
    for (const detail::Index program : handle_.ir()->programs) {
      llvm::append_range(members, handle_.ir()->graphs[program].tensors);
    }
    llvm::sort(members);
  } else {
    members = row_of(*this).tensors;
  }
  std::vector<Tensor> tensors = handle_.ir()->wrap_all<Tensor>(members);
  std::erase_if(tensors, [&](const Tensor& tensor) { return !contains(tensor); });
  return tensors;
}

std::vector<Tensor> Graph::variables() const { return keep_if(tensors(), &Tensor::is_variable); }
std::vector<Tensor> Graph::constants() const { return keep_if(tensors(), &Tensor::is_constant); }

std::vector<Graph> Graph::called_graphs() const {
  return handle_.ir()->wrap_all<Graph>(row_of(*this).callees);
}

std::vector<Op> Graph::ops() const {
  std::vector<Op> all;
  all.reserve(row_of(*this).ops.size());
  for (const detail::Index op : row_of(*this).ops) {
    all.push_back(detail::describe_op(*handle_.ir(), op));
  }
  return all;
}

std::uint64_t Graph::register_op_created_hook(OpCreatedHook fn) const {
  if (!fn) {
    detail::Blame{"register_op_created_hook", detail::kNowhere}.fail<ValueError>(
        "the hook is empty");
  }
  return row_of(*this).hooks.emplace(handle_.ir()->next_hook++, std::move(fn)).first->first;
}

void Graph::remove_op_created_hook(std::uint64_t handle, Location where) const {
  if (row_of(*this).hooks.erase(handle) == 0) {
    detail::Blame{"remove_op_created_hook", where}.fail<ValueError>("'{0}' has no hook {1}", name(),
                                                                    handle);
  }
}

Tensor Graph::get_tensor(std::string_view tensor_id) const {
  const std::string given(tensor_id);
  for (const std::string& id : {given, row_of(*this).prefix() + given}) {
    if (const std::optional<detail::Index> index = handle_.ir()->find_tensor(id)) {
      auto tensor = handle_.ir()->wrap<Tensor>(*index);
      if (contains(tensor)) return tensor;
    }
  }
  detail::Blame{"get_tensor", detail::kNowhere}.fail<ValueError>("graph '{0}' has no tensor '{1}'",
                                                                 name(), tensor_id);
}

bool Graph::contains(const Tensor& tensor) const {
  if (tensor.handle().ir() != handle_.ir()) return false;
  const detail::TensorRow& row = row_of(tensor);
  return row.is_shared_by_programs() ? is_program() : row.graph == handle_.index();
}

Tensor graph_input(const Shape& shape, DType dtype, const InputOptions& options, Location where) {
  detail::OpBuilder b("graph_input", where);
  require_subgraph(b);
  detail::GraphRow& graph = row_of(b.graph());
  if (!graph.sites.empty()) {
    b.fail<ValueError>("'{0}' has been called, and those calls would lack the input", graph.name);
  }
  b.type(options.meta_shape, dtype);
  const mlir::BlockArgument argument =
      graph.op.getBlock().addArgument(b.type(shape, dtype), b.getLoc());
  if (options.by_ref) graph.by_reference.insert(argument.getArgNumber());
  return b.state().wrap<Tensor>(b.state().add_input(
      b.graph().handle().index(), argument, detail::scoped_name(options.name), options.meta_shape));
}

void graph_output(const Tensor& t, Location where) {
  detail::OpBuilder b("graph_output", where);
  require_subgraph(b);
  const Tensor output = b.local(t);
  detail::GraphRow& graph = row_of(b.graph());
  graph.declared_outputs.push_back(std::ssize(graph.outputs));
  b.state().append_outputs(b.graph().handle().index(), output.handle().index());
}

void detail::discard(const Graph& graph) { graph.handle().ir()->discard(graph.handle().index()); }

void detail::pass_by_reference(const Parameter& input) {
  if (const std::optional<unsigned> position = row_of(input).as_input) {
    row_of(input.graph()).by_reference.insert(*position);
  }
}

}  // namespace abele
