#include "abele/autodiff.h"

#include <optional>
#include <vector>

#include "frontend/python/binding.h"

namespace abele::python {
namespace {

using transforms::ExpectedConnection;
using transforms::ExpectedConnectionType;
using transforms::GradGraphInfo;

void bind_grad_graph_info(py::module_& transforms) {
  py::native_enum<ExpectedConnectionType>(transforms, "ExpectedConnectionType", "enum.Enum",
                                          "A forward tensor's value (Fwd) or gradient (FwdGrad).")
      .value("Fwd", ExpectedConnectionType::Fwd)
      .value("FwdGrad", ExpectedConnectionType::FwdGrad)
      .finalize();

  declare<py::class_<ExpectedConnection>>(transforms, "ExpectedConnection",
                                          "What an input or output of a gradient graph stands for.")
      .def(py::init<ExpectedConnectionType, Tensor>(), "connection_type"_a, "fwd_tensor"_a)
      .def_readonly("connection_type", &ExpectedConnection::connection_type,
                    "Whether it is the value of `fwd_tensor` or its gradient.")
      .def_readonly("fwd_tensor", &ExpectedConnection::fwd_tensor,
                    "An input or output of the forward graph.");

  using Info = GradGraphInfo;
  using Connections = std::vector<ExpectedConnection>;
  // Python gets copies, so that none points into an Info that has gone.
  const auto copied = [](Connections Info::* member) {
    return [member](const Info& self) { return py::tuple(py::cast(Connections(self.*member))); };
  };
  declare<py::class_<Info>>(transforms, "GradGraphInfo",
                            "A gradient graph, and how it connects to its forward graph.")
      .def(py::init<Graph, Graph, Connections, Connections>(), "graph"_a, "forward_graph"_a,
           "expected_inputs"_a, "expected_outputs"_a)
      .def_readonly("graph", &Info::graph, "The gradient graph.")
      .def_readonly("forward_graph", &Info::forward_graph, "The graph that was differentiated.")
      .def_property_readonly("expected_inputs", copied(&Info::expected_inputs),
                             "The gradients provided, then the forward values needed.")
      .def_property_readonly("expected_outputs", copied(&Info::expected_outputs),
                             "The gradient that each output of `graph` is.")
      .def_property_readonly("inputs", tupled(&Info::inputs),
                             "The forward tensors of `expected_inputs`.")
      .def_property_readonly("outputs", tupled(&Info::outputs),
                             "The forward tensors of `expected_outputs`.")
      .def(
          "inputs_dict",
          [](const Info& self, const CallSiteInfo& forward) {
            py::dict bound;
            for (const auto& [input, value] : self.inputs_dict(forward, caller())) {
              bound[py::cast(input)] = std::get<Tensor>(value.value);
            }
            return bound;
          },
          "fwd_call_info"_a, "Binds the forward values that `graph` needs to those of a call.")
      .def(
          "fwd_graph_ins_to_grad_parent_outs",
          [](const Info& self, const CallSiteInfo& backward) {
            return to_dict(self.fwd_graph_ins_to_grad_parent_outs(backward, caller()));
          },
          "grad_call_info"_a, "From each input of the forward graph to its gradient in the caller.")
      .def(
          "fwd_parent_ins_to_grad_parent_outs",
          [](const Info& self, const CallSiteInfo& forward, const CallSiteInfo& backward) {
            return to_dict(self.fwd_parent_ins_to_grad_parent_outs(forward, backward, caller()));
          },
          "fwd_call_info"_a, "grad_call_info"_a,
          "From each tensor that was passed to the forward call to its gradient.");
}

std::optional<std::vector<Tensor>> tensor_list(const std::optional<py::iterable>& tensors) {
  if (!tensors) return std::nullopt;
  std::vector<Tensor> list;
  for (const py::handle t : *tensors) list.push_back(expect<Tensor>("autodiff", "a Tensor", t));
  return list;
}

py::object autodiff(const Graph& graph, const std::optional<py::iterable>& grads_provided,
                    const std::optional<py::iterable>& grads_required,
                    const py::object& called_graphs_grad_info, bool return_all_grad_graphs) {
  transforms::AutodiffOptions options{.grads_provided = tensor_list(grads_provided),
                                      .grads_required = tensor_list(grads_required)};
  for (const auto [called, info] : entries_of("autodiff", called_graphs_grad_info)) {
    options.called_graphs_grad_info.emplace(
        expect<Graph>("autodiff", "a Graph as a key", called),
        expect<GradGraphInfo>("autodiff", "a GradGraphInfo", info));
  }
  if (return_all_grad_graphs) return to_dict(transforms::autodiff_all(graph, options, caller()));
  return py::cast(transforms::autodiff(graph, options, caller()));
}

}  // namespace

void bind_transforms(py::module_& transforms) {
  bind_grad_graph_info(transforms);
  transforms.def(
      "autodiff", &autodiff, "graph"_a, "grads_provided"_a = py::none(),
      "grads_required"_a = py::none(), "called_graphs_grad_info"_a = py::none(),
      "return_all_grad_graphs"_a = false,
      "Builds the gradient graph of `graph`, by default for all its outputs and inputs.\n\n"
      "Intermediate values that it needs are appended to the outputs of `graph`, and calls that\n"
      "were already made gain them. `called_graphs_grad_info` supplies the gradients of called\n"
      "graphs. With `return_all_grad_graphs`, the result is a dict that holds theirs too.");
}

}  // namespace abele::python
