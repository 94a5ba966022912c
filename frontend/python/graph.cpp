#include "abele/graph.h"

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <variant>
#include <vector>

#include <pybind11/stl/filesystem.h>

#include "abele/context.h"
#include "abele/ir.h"
#include "abele/streams.h"
#include "frontend/python/binding.h"
#include "frontend/python/open_scopes.h"

namespace abele::python {
namespace {

template <typename StreamType>
void bind_stream(py::module_& core, const char* name, const char* doc) {
  declare<InternedClass<StreamType>>(core, name, doc, py::dynamic_attr())
      .def_property_readonly("name", &Stream::name, "Unique in the Ir.")
      .def_property_readonly("tensor_id", &Stream::name, "The same as `name`.")
      .def_property_readonly("dtype", &Stream::dtype, "The type of the elements that it carries.")
      .def_property_readonly(
          "shape", [](const StreamType& s) { return to_tuple(s.shape()); }, "That of one transfer.")
      .def_property_readonly(
          "spec", [](const StreamType& s) { return spec_to_python(s.spec()); },
          "Its shape and dtype, as a TensorSpec.")
      .def("__repr__", [name](const StreamType& s) {
        return std::string(name) + "[" + s.name() + " " + to_string(s.dtype(), s.shape()) + "]";
      });
}

void bind_streams(py::module_& core) {
  bind_stream<HostToDeviceStream>(core, "HostToDeviceStream", "Carries inputs to a program.");
  bind_stream<DeviceToHostStream>(core, "DeviceToHostStream", "Carries a program's outputs.");
  core.def("h2d_stream", located(&h2d_stream), "shape"_a, "dtype"_a, "name"_a = py::none(),
           "A stream that `ops.host_load` reads. Unnamed streams are numbered.");
  core.def("d2h_stream", located(&d2h_stream), "shape"_a, "dtype"_a, "name"_a = py::none(),
           "A stream that `ops.host_store` writes. Unnamed streams are numbered.");
}

py::dict inputs_by_name(const Graph& graph) {
  py::dict inputs;
  for (const Tensor& input : graph.inputs()) inputs[py::str(input.name())] = input;
  return inputs;
}

py::object op_to_python(const Op& op) {
  return py::module_::import("abele._op")
      .attr("Op")(op.kind, to_tuple(op.inputs), to_tuple(op.outputs));
}

py::tuple ops_of(const Graph& graph) {
  py::list all;
  for (const Op& op : graph.ops()) all.append(op_to_python(op));
  return all;
}

/// The hooks of an Ir's graphs, by handle. They often refer to the Ir, so they are kept where the
/// collector can see them.
py::dict hooks_of(const Ir& ir) {
  return py::cast(ir).attr("__dict__").attr("setdefault")("_op_created_hooks", py::dict());
}

std::uint64_t register_hook(const Graph& graph, const py::function& fn) {
  const auto handle = std::make_shared<std::uint64_t>();
  *handle = graph.register_op_created_hook(
      [handle, state = std::weak_ptr(graph.ir().state())](const Op& op) {
        const py::object hook = hooks_of(Ir(state.lock())).attr("get")(*handle);
        if (!hook.is_none()) hook(op_to_python(op));
      });
  hooks_of(graph.ir())[py::int_(*handle)] = fn;
  return *handle;
}

void remove_hook(const Graph& graph, std::uint64_t handle) {
  graph.remove_op_created_hook(handle, caller());
  hooks_of(graph.ir()).attr("pop")(handle, py::none());
}

void bind_graph_class() {
  InternedClass<Graph> graph = declared<Graph>();
  compare_by_identity(graph);
  graph
      .def_property_readonly("name", &Graph::name,
                             "'main', a program's name, or that of a subgraph.")
      .def_property_readonly("id", &Graph::id, "The same as `name`.")
      .def_property_readonly("ir", &Graph::ir, "The Ir that it belongs to.")
      .def_property_readonly("main_graph", &Graph::main_graph, "That of its Ir.")
      .def_property_readonly("is_program", &Graph::is_program, "Whether a Session can run it.")
      .def_property_readonly("inputs", tupled(&Graph::inputs),
                             "In the order in which a call passes them.")
      .def_property_readonly("inputs_by_name", &inputs_by_name,
                             "A dict from each input's name to the input.")
      .def_property_readonly("outputs", tupled(&Graph::outputs),
                             "In order, with those that autodiff appended.")
      .def_property_readonly("tensors", tupled(&Graph::tensors),
                             "All of its tensors, in order of creation.")
      .def_property_readonly("variables", tupled(&Graph::variables),
                             "The variables that were made in it.")
      .def_property_readonly("constants", tupled(&Graph::constants),
                             "The constants that were made in it.")
      .def_property_readonly("called_graphs", tupled(&Graph::called_graphs),
                             "The graphs that its own ops call, repeat or branch to.")
      .def_property_readonly("ops", &ops_of,
                             "In order of creation. Variables and constants are not ops.")
      .def("register_op_created_hook", &register_hook, "fn"_a,
           "Calls `fn(op)` after each op that is appended to this graph. Returns a handle.")
      .def("remove_op_created_hook", &remove_hook, "handle"_a, "Removes one of this graph's hooks.")
      .def("get_tensor", &Graph::get_tensor, "tensor_id"_a, "The tensor with this id or name.")
      .def("__contains__",
           [](const Graph& self, py::handle value) {
             return py::isinstance<Tensor>(value) && self.contains(value.cast<Tensor>());
           })
      .def("__enter__",
           [](const Graph& self) {
             OpenScopes<GraphScope>::enter(self);
             return self;
           })
      .def("__exit__", [](const Graph&, const py::args&) { OpenScopes<GraphScope>::exit(); })
      .def("__repr__", [](const Graph& self) { return "Graph[" + self.name() + "]"; });
}

py::object create_graph(const Ir& ir, py::handle fn, const py::args& args,
                        const py::kwargs& kwargs) {
  return py::module_::import("abele._tracing").attr("create_graph")(ir, fn, args, kwargs);
}

using Replicas = std::variant<std::int64_t, std::string>;

Replication replication_of(const Replicas& replicas) {
  if (const auto* count = std::get_if<std::int64_t>(&replicas)) return {.total = *count};
  const auto& name = std::get<std::string>(replicas);
  if (name != "popdist") {
    fail<ValueError>("Ir", "replication must be a count or 'popdist', got '" + name + "'");
  }
  return Replication::from_launcher();
}

Ir* make_ir(const Replicas& replicas, const std::string& flavour) {
  if (flavour != "abele" && flavour != "popxl") {
    fail<ValueError>("Ir", "the flavour must be 'abele' or 'popxl', got '" + flavour + "'");
  }
  return intern(
      Ir(replication_of(replicas), flavour == "popxl" ? Flavour::popxl : Flavour::abele, caller()));
}

void bind_replication(InternedClass<Ir>& ir) {
  ir.def_property("replication_factor", &Ir::replication_factor,
                  located(&Ir::set_replication_factor),
                  "The number of replicas in all processes. It is final once there is a Session.")
      .def_property_readonly("instance_replication_factor", &Ir::instance_replication_factor,
                             "The number of replicas in this process.")
      .def_property(
          "_replication",
          [](const Ir& self) {
            const auto [total, local, offset] = self.replication();
            return std::tuple(total, local, offset);
          },
          [](const Ir& self, const std::array<std::int64_t, 3>& numbers) {
            self.set_replication({numbers[0], numbers[1], numbers[2]}, caller());
          },
          "The number of all replicas, that of this process's, and the index of its first.")
      .def(
          "replica_grouping",
          [](const Ir& self, std::int64_t stride, std::optional<std::int64_t> group_size) {
            return self.replica_grouping({stride, group_size}, caller());
          },
          "stride"_a = 1, "group_size"_a = py::none(),
          "Groups of replicas that lie `stride` apart, by default as large as can be.")
      .def("replica_grouping_from_assignments", located(&Ir::replica_grouping_from_assignments),
           "assignment"_a,
           "A grouping from the group of each replica. Number them from 0 in order of appearance.");
}

void bind_ir_class(py::module_& core) {
  declare<py::class_<IrOptions>>(core, "IrOptions", "What an Ir's ops and Sessions consult.")
      .def_readwrite("check_log2_scale", &IrOptions::check_log2_scale,
                     "Whether a run raises if a float8 op's `log2_scale` is outside [-32, 32).")
      .def_readwrite("check_inplace_ambiguity", &IrOptions::check_inplace_ambiguity,
                     "Whether a Session refuses writes that PopXL's rules would leave unordered.")
      .def_property(
          "remote_dir", [](const IrOptions& self) { return self.remote_dir; },
          [](IrOptions& self, const std::optional<std::filesystem::path>& folder) {
            self.remote_dir = folder;
          },
          "A folder whose files back remote memory, so that it may exceed RAM.\n\n"
          "Set it before making remote variables. An Ir starts with the one in ABELE_REMOTE_DIR.");

  InternedClass<Ir> ir = declared<Ir>();
  compare_by_identity(ir);
  bind_replication(ir);
  ir.def(py::init(&make_ir), "replication"_a = 1, py::kw_only(), "flavour"_a = "abele",
         "`replication` is the number of replicas, or 'popdist' for those of the launcher.")
      .def_property_readonly(
          "flavour",
          [](const Ir& self) { return self.flavour() == Flavour::popxl ? "popxl" : "abele"; },
          "Whose rules it follows where they differ: 'abele' or 'popxl'.")
      .def_property_readonly("options", &Ir::options, "Read by each new Session.")
      .def("dot_checkpoint", located(&Ir::dot_checkpoint), "check"_a, "save_dir"_a = py::none(),
           "Draws the graphs in '<check>.dot', in `save_dir` or else the working directory.\n\n"
           "It makes the directory if need be, and returns the file's path.")
      .def_property_readonly("id", &Ir::id, "Unique in the process.")
      .def_property_readonly("main_graph", &Ir::main_graph, "The program that runs by default.")
      .def_property_readonly("programs", tupled(&Ir::programs), "The main graph, then added ones.")
      .def_property("num_host_transfers", &Ir::num_host_transfers, &Ir::set_num_host_transfers,
                    "How many elements each stream's host array holds.")
      .def("add_program", located(&Ir::add_program), "name"_a,
           "Another top-level graph over the same variables.")
      .def("create_empty_graph", located(&Ir::create_empty_graph), "name"_a = py::none(),
           "A subgraph to fill inside `with graph:`.")
      .def("create_graph", &create_graph, "fn"_a,
           "Calls a function or Module once to fill a new subgraph.\n\n"
           "Each Tensor or TensorSpec argument becomes an input, as does each one in a list, a\n"
           "tuple, `*args` or `**kwargs`. Other arguments pass through. A parameter annotated\n"
           "`TensorByRef` is passed by reference. The tensors that `fn` returns are the outputs.")
      .def(
          "get_all_h2d_streams",
          [](const Ir& self) { return py::set(py::cast(self.get_all_h2d_streams())); },
          "The input streams that some op uses.")
      .def(
          "get_all_d2h_streams",
          [](const Ir& self) { return py::set(py::cast(self.get_all_d2h_streams())); },
          "The output streams that some op uses.")
      .def("__str__", &Ir::str)
      .def("__repr__", [](const Ir& self) { return "Ir[" + std::to_string(self.id()) + "]"; });
}

void bind_current_graph(py::module_& core) {
  core.def("get_current_graph", &get_current_graph, "The graph to which this thread's ops go.");
  core.def("get_main_graph", &get_main_graph, "The main graph of the current graph's Ir.");
  core.def("get_ir", &get_ir, "The Ir of the current graph.");
  core.def("_discard", &detail::discard, "graph"_a);
  core.def(
      "graph_input",
      [](const Shape& shape, DType dtype, std::optional<std::string> name, bool by_ref,
         const std::optional<Shape>& meta_shape) {
        return graph_input(shape, dtype, {std::move(name), by_ref, meta_shape.value_or(Shape())},
                           caller());
      },
      "shape"_a, "dtype"_a, "name"_a = py::none(), "by_ref"_a = false, "meta_shape"_a = py::none(),
      "Appends an input to the current subgraph. With `by_ref`, writes reach the caller's tensor.");
  core.def("graph_output", located(&graph_output), "t"_a,
           "Appends an output to the current subgraph. Calls already made gain it too.");
}

}  // namespace

void bind_graph(py::module_& core) {
  bind_streams(core);
  bind_graph_class();
  bind_ir_class(core);
  bind_current_graph(core);
}

}  // namespace abele::python
