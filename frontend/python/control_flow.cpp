// Conditionals, while loops and scans.

#include "abele/ops/control_flow.h"

#include <utility>
#include <vector>

#include "frontend/python/binding.h"
#include "frontend/python/calls.h"

namespace abele::python {
namespace {

using Info = ConditionalSiteInfo;

CallInputs branch_inputs(const py::object& inputs, const py::object& inputs_dict) {
  if (inputs.is_none()) return call_inputs("conditional", py::tuple(), inputs_dict);
  return call_inputs("conditional",
                     is_group(inputs) ? py::tuple(inputs) : py::tuple(py::make_tuple(inputs)),
                     inputs_dict);
}

Info conditional(const Tensor& cond, const Graph& then_branch, const Graph& else_branch,
                 const py::object& then_inputs, const py::object& else_inputs,
                 const py::object& then_inputs_dict, const py::object& else_inputs_dict) {
  const CallInputs then_call = branch_inputs(then_inputs, then_inputs_dict);
  const CallInputs else_call = branch_inputs(else_inputs, else_inputs_dict);
  return ops::conditional_with_info(cond, then_branch, else_branch, then_call, else_call, caller());
}

std::vector<Tensor> loop_on_lists(const py::function& cond, const py::function& body,
                                  const std::vector<Tensor>& carry) {
  using Tensors = std::vector<Tensor>;
  return ops::loop_while(
      [&](const Tensors& values) {
        return expect<Tensor>("loop_while", "a Tensor as the condition", cond(values));
      },
      [&](const Tensors& values) { return body(values).cast<Tensors>(); }, carry, caller());
}

void bind_conditional_site_info(py::module_& ops) {
  auto info = declare<py::class_<Info>>(ops, "ConditionalSiteInfo", "One conditional.");
  const auto def_index = [&](const char* name,
                             decltype(&Info::graph_to_parent_input_index) method) {
    info.def(name, located(method), "idx"_a, "then_branch"_a = true,
             "Translates a position between a branch and the conditional.");
  };
  def_index("graph_to_parent_input_index", &Info::graph_to_parent_input_index);
  def_index("graph_to_parent_output_index", &Info::graph_to_parent_output_index);
  def_index("parent_to_graph_output_index", &Info::parent_to_graph_output_index);
  info.def_property_readonly("called_graph", &Info::called_graph, "The two branches.")
      .def_property_readonly("inputs", tupled(&Info::inputs),
                             "The condition, then the inputs of each branch.")
      .def_property_readonly("outputs", tupled(&Info::outputs), "The results, in the caller.")
      .def("parent_input", located(&Info::parent_input), "idx"_a, "One of `inputs`.")
      .def("parent_output", located(&Info::parent_output), "idx"_a, "One of `outputs`.")
      .def("parent_to_graph_input_index", located(&Info::parent_to_graph_input_index), "idx"_a,
           "The position of one of `inputs` among those of its branch.")
      .def("is_parent_index_in_then_branch", located(&Info::is_parent_index_in_then_branch),
           "idx"_a, "Whether one of `inputs`, other than the condition, goes to `then_branch`.")
      .def("graph_to_parent", located(&Info::graph_to_parent), "graph_tensor"_a,
           "The caller's tensor for an input or, failing that, an output of either branch.")
      .def("parent_to_graph", located(&Info::parent_to_graph), "parent_tensor"_a,
           "The first input of a branch that `parent_tensor` was passed to.");
}

/// `scan` on flat lists. `step` takes two lists and returns two.
std::pair<std::vector<Tensor>, std::vector<Tensor>> scan_lists(const py::function& step,
                                                               const std::vector<Tensor>& carry,
                                                               const std::vector<Tensor>& xs) {
  const auto fn = [&](const std::vector<Tensor>& before, const std::vector<Tensor>& rows) {
    auto [after, ys] =
        step(before, rows).cast<std::pair<std::vector<Tensor>, std::vector<Tensor>>>();
    return ScanResult{std::move(after), std::move(ys)};
  };
  ScanResult result = ops::scan(fn, carry, xs, caller());
  return {std::move(result.carry), std::move(result.ys)};
}

}  // namespace

void bind_control_flow(py::module_& ops) {
  bind_conditional_site_info(ops);
  ops.def(
      "conditional",
      [](const Tensor& cond, const Graph& then_branch, const Graph& else_branch,
         const py::object& then_inputs, const py::object& else_inputs, const py::object& then_dict,
         const py::object& else_dict) {
        return to_tuple(conditional(cond, then_branch, else_branch, then_inputs, else_inputs,
                                    then_dict, else_dict)
                            .outputs());
      },
      "cond"_a, "then_branch"_a, "else_branch"_a, "then_inputs"_a = py::none(),
      "else_inputs"_a = py::none(), "then_inputs_dict"_a = py::none(),
      "else_inputs_dict"_a = py::none(),
      "Runs one of two graphs, as `cond`, a bool of one element, says, and returns its outputs.\n\n"
      "Each branch has its own inputs, given as for `call`. The outputs of the two must agree,\n"
      "apart from any that autodiff appended, which are ignored.");
  ops.def(
      "conditional_with_info",
      [](const Tensor& cond, const Graph& then_branch, const Graph& else_branch,
         const py::object& then_inputs, const py::object& else_inputs, const py::object& then_dict,
         const py::object& else_dict, bool /*check_inputs*/) {
        py::object info = py::cast(conditional(cond, then_branch, else_branch, then_inputs,
                                               else_inputs, then_dict, else_dict));
        keep_ir_alive(info, then_branch.ir());
        return info;
      },
      "cond"_a, "then_branch"_a, "else_branch"_a, "then_inputs"_a = py::none(),
      "else_inputs"_a = py::none(), "then_inputs_dict"_a = py::none(),
      "else_inputs_dict"_a = py::none(), "check_inputs"_a = true,
      "As `conditional`, but describes it. Inputs are checked whatever `check_inputs` says.");
  ops.def(
      "while_loop",
      [](const Graph& cond_graph, const Graph& body_graph, const py::args& inputs,
         const py::object& inputs_dict) {
        return to_tuple(ops::while_loop({cond_graph, caller()}, body_graph,
                                        call_inputs("while_loop", inputs, inputs_dict)));
      },
      "cond_graph"_a, "body_graph"_a, "inputs_dict"_a = py::none(),
      "Repeats `body_graph`, as `repeat` does, while `cond_graph` gives true.\n\n"
      "That takes the same inputs, or the leading ones, and has one output, a bool of one "
      "element.\n"
      "The loop cannot be differentiated.");
  ops.def(
      "scan",
      [](const py::object& fn, const py::object& carry, const py::object& xs) {
        return py::module_::import("abele._loops")
            .attr("scan")(py::cpp_function(&scan_lists), fn, carry, xs);
      },
      "fn"_a, "carry"_a, "xs"_a,
      "Runs `carry, y = fn(carry, x)` for each `x` along the first axis of `xs`.\n\n"
      "It returns the last carry, and the `y`s stacked along a new first axis. Each may be a "
      "tensor,\n"
      "None, or nested lists, tuples and dicts of them. `fn` is traced once, and may use tensors "
      "of\n"
      "the enclosing graph, such as weights.");
  ops.def(
      "loop_while",
      [](const py::object& cond, const py::object& body, const py::object& carry) {
        return py::module_::import("abele._loops")
            .attr("loop_while")(py::cpp_function(&loop_on_lists), cond, body, carry);
      },
      "cond"_a, "body"_a, "carry"_a,
      "Runs `carry = body(carry)` while `cond(carry)`, a bool of one element, and returns the "
      "carry.\n\n"
      "That is nested as in `scan`. Both functions may use and write tensors of the enclosing "
      "graph.\n"
      "The loop cannot be differentiated.");
}

}  // namespace abele::python
