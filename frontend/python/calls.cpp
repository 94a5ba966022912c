#include "frontend/python/calls.h"

#include <cstdint>

#include "abele/ops/control_flow.h"
#include "frontend/python/binding.h"

namespace abele::python {
namespace {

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
  info.def_property_readonly("called_graph", &Info::called_graph, "The graph that it runs.")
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

}  // namespace abele::python
