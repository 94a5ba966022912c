#include "frontend/python/calls.h"

#include <cstdint>
#include <optional>
#include <vector>

#include "abele/autodiff.h"
#include "abele/ops/control_flow.h"
#include "frontend/python/binding.h"

namespace abele::python {
namespace {

using transforms::ExpectedConnection;
using transforms::ExpectedConnectionType;
using transforms::GradGraphInfo;

CallSiteInfo call(const Graph& graph, const py::args& inputs, const py::object& inputs_dict) {
  return ops::call_with_info({graph, caller()}, call_inputs("call", inputs, inputs_dict));
}

CallSiteInfo repeat(const Graph& graph, std::int64_t count, const py::args& inputs,
                    const py::object& inputs_dict) {
  return ops::repeat_with_info({graph, caller()}, count,
                               call_inputs("repeat", inputs, inputs_dict));
}

void bind_call_site_info(py::module_& ops) {
  using Info = CallSiteInfo;
  auto info = declare<py::class_<Info>>(
      ops, "CallSiteInfo", "One call or repeat. It stays current when the call gains outputs.");
  const auto def_index = [&](const char* name,
                             decltype(&Info::graph_to_parent_input_index) method) {
    info.def(name, located(method), "idx"_a,
             "Translates a position between the called graph and the call.");
  };
  def_index("graph_to_parent_input_index", &Info::graph_to_parent_input_index);
  def_index("parent_to_graph_input_index", &Info::parent_to_graph_input_index);
  def_index("graph_to_parent_output_index", &Info::graph_to_parent_output_index);
  def_index("parent_to_graph_output_index", &Info::parent_to_graph_output_index);
  info.def_property_readonly("called_graph", &Info::called_graph)
      .def_property_readonly("inputs", tupled(&Info::inputs), "The tensors that were passed.")
      .def_property_readonly("outputs", tupled(&Info::outputs), "The results, in the caller.")
      .def("parent_input", located(&Info::parent_input), "idx"_a, "One of `inputs`.")
      .def("parent_output", located(&Info::parent_output), "idx"_a, "One of `outputs`.")
      .def("graph_to_parent", located(&Info::graph_to_parent), "graph_tensor"_a,
           "The caller's tensor for an input or, failing that, an output of the called graph.")
      .def("parent_to_graph", located(&Info::parent_to_graph), "parent_tensor"_a,
           "The first input of the called graph that `parent_tensor` was passed to.")
      .def(
          "set_parent_input_modified",
          [](const Info& self, const Tensor& parent_tensor, bool /*infer_modified_regions*/) {
            self.set_parent_input_modified(parent_tensor, caller());
          },
          "parent_tensor"_a, "infer_modified_regions"_a = false,
          "Passes `parent_tensor` by reference, at this call only.\n\n"
          "The compiler always finds what is written, so `infer_modified_regions` has no effect.");
}

void bind_grad_graph_info(py::module_& transforms) {
  py::native_enum<ExpectedConnectionType>(transforms, "ExpectedConnectionType", "enum.Enum",
                                          "A forward tensor's value (Fwd) or gradient (FwdGrad).")
      .value("Fwd", ExpectedConnectionType::Fwd)
      .value("FwdGrad", ExpectedConnectionType::FwdGrad)
      .finalize();

  declare<py::class_<ExpectedConnection>>(transforms, "ExpectedConnection",
                                          "What an input or output of a gradient graph stands for.")
      .def(py::init<ExpectedConnectionType, Tensor>(), "connection_type"_a, "fwd_tensor"_a)
      .def_readonly("connection_type", &ExpectedConnection::connection_type)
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
      .def_readonly("graph", &Info::graph)
      .def_readonly("forward_graph", &Info::forward_graph)
      .def_property_readonly("expected_inputs", copied(&Info::expected_inputs),
                             "The gradients provided, then the forward values needed.")
      .def_property_readonly("expected_outputs", copied(&Info::expected_outputs))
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

bool is_group(py::handle argument) {
  return py::isinstance<py::iterable>(argument) && !py::hasattr(argument, "__array__") &&
         !py::hasattr(argument, "__dlpack__");
}

CallInputs call_inputs(std::string_view op, const py::tuple& inputs,
                       const py::object& inputs_dict) {
  const auto operand = [op](py::handle value) {
    return expect<Operand>(op, "a Tensor or host data", value);
  };
  CallInputs call;
  for (const py::handle argument : inputs) {
    if (is_group(argument)) {
      for (const py::handle member : argument) call.inputs.push_back(operand(member));
    } else {
      call.inputs.push_back(operand(argument));
    }
  }
  for (const auto [input, value] : entries_of(op, inputs_dict)) {
    call.inputs_dict.emplace_back(expect<Tensor>(op, "a graph's input as a key", input),
                                  operand(value));
  }
  return call;
}

void bind_calls(py::module_& ops) {
  bind_call_site_info(ops);
  ops.def(
      "call",
      [](const Graph& graph, const py::args& inputs, const py::object& inputs_dict) {
        return to_tuple(call(graph, inputs, inputs_dict).outputs());
      },
      "graph"_a, "inputs_dict"_a = py::none(),
      "Runs `graph` once, and returns its outputs as a tuple.\n\n"
      "Positional inputs, or lists of them, fill the leading inputs; `inputs_dict` binds others.\n"
      "Host data becomes a constant. Inputs are passed by value unless marked otherwise.");
  ops.def(
      "call_with_info",
      [](const Graph& graph, const py::args& inputs, const py::object& inputs_dict,
         bool /*check_inputs*/) { return call(graph, inputs, inputs_dict); },
      "graph"_a, "inputs_dict"_a = py::none(), "check_inputs"_a = true,
      "As `call`, but describes the call. Inputs are checked whatever `check_inputs` says.");
  ops.def(
      "repeat",
      [](const Graph& graph, const py::object& count, const py::args& inputs,
         const py::object& inputs_dict) {
        if (py::isinstance<Tensor>(count)) {
          return to_tuple(ops::repeat({graph, caller()}, count.cast<Tensor>(),
                                      call_inputs("repeat", inputs, inputs_dict)));
        }
        const auto trips = expect<std::int64_t>("repeat", "an int or a Tensor as the count", count);
        return to_tuple(repeat(graph, trips, inputs, inputs_dict).outputs());
      },
      "graph"_a, "repeat_count"_a, "inputs_dict"_a = py::none(),
      "Runs `graph` `repeat_count` times, and returns the last outputs.\n\n"
      "Output i feeds input i of the next trip, and writes to a by-reference input accumulate.\n"
      "The count may be an integer tensor of one element, of which a negative value means no\n"
      "trips. Such a loop cannot be differentiated.");
  ops.def(
      "repeat_with_info",
      [](const Graph& graph, std::int64_t count, const py::args& inputs,
         const py::object& inputs_dict,
         bool /*check_inputs*/) { return repeat(graph, count, inputs, inputs_dict); },
      "graph"_a, "repeat_count"_a, "inputs_dict"_a = py::none(), "check_inputs"_a = true,
      "As `repeat` with an int count, but describes the loop. Inputs are always checked.");
}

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
