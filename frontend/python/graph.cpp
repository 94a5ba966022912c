#include "abele/graph.h"

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "abele/context.h"
#include "abele/ir.h"
#include "abele/streams.h"
#include "frontend/python/binding.h"

namespace abele::python {
namespace {

/// The C++ guards of the `with` blocks that this thread is inside.
template <typename Scope>
struct OpenScopes {
  template <typename Argument>
  static void enter(const Argument& argument) {
    // Made first, so that the library's own thread-local state is the older and outlives `stack`.
    auto scope = std::make_unique<Scope>(argument);
    stack().push_back(std::move(scope));
  }

  static void exit() {
    if (stack().empty()) fail<RuntimeError>("__exit__", "this thread did not enter the block");
    stack().pop_back();
  }

 private:
  static std::vector<std::unique_ptr<Scope>>& stack() {
    thread_local std::vector<std::unique_ptr<Scope>> scopes;
    return scopes;
  }
};

template <typename StreamType>
void bind_stream(py::module_& core, const char* name, const char* doc) {
  declare<InternedClass<StreamType>>(core, name, doc)
      .def_property_readonly("name", &Stream::name, "Unique in the Ir.")
      .def_property_readonly("tensor_id", &Stream::name, "The same as `name`.")
      .def_property_readonly("dtype", &Stream::dtype)
      .def_property_readonly("shape", [](const StreamType& s) { return to_tuple(s.shape()); })
      .def_property_readonly("spec", [](const StreamType& s) { return spec_to_python(s.spec()); })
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

void bind_graph_class() {
  InternedClass<Graph> graph = declared<Graph>();
  compare_by_identity(graph);
  graph
      .def_property_readonly("name", &Graph::name,
                             "'main', a program's name, or that of a subgraph.")
      .def_property_readonly("id", &Graph::name, "The same as `name`.")
      .def_property_readonly("ir", &Graph::ir)
      .def_property_readonly("main_graph", &Graph::main_graph)
      .def_property_readonly("is_program", &Graph::is_program, "Whether a Session can run it.")
      .def_property_readonly("inputs", tupled(&Graph::inputs))
      .def_property_readonly("inputs_by_name", &inputs_by_name)
      .def_property_readonly("outputs", tupled(&Graph::outputs))
      .def_property_readonly("tensors", tupled(&Graph::tensors))
      .def_property_readonly("variables", tupled(&Graph::variables))
      .def_property_readonly("constants", tupled(&Graph::constants))
      .def_property_readonly("called_graphs", tupled(&Graph::called_graphs))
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

void bind_ir_class() {
  InternedClass<Ir> ir = declared<Ir>();
  compare_by_identity(ir);
  ir.def(py::init([] { return intern(Ir()); }))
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
  core.def("_enter_name_scope", &OpenScopes<NameScope>::enter<std::string>, "name"_a);
  core.def("_exit_name_scope", &OpenScopes<NameScope>::exit);
  core.def(
      "graph_input",
      [](const Shape& shape, DType dtype, std::optional<std::string> name, bool by_ref) {
        return graph_input(shape, dtype, {.name = std::move(name), .by_ref = by_ref}, caller());
      },
      "shape"_a, "dtype"_a, "name"_a = py::none(), "by_ref"_a = false,
      "Appends an input to the current subgraph. With `by_ref`, writes reach the caller's tensor.");
  core.def("graph_output", located(&graph_output), "t"_a,
           "Appends an output to the current subgraph. Calls already made gain it too.");
}

}  // namespace

void bind_graph(py::module_& core) {
  bind_streams(core);
  bind_graph_class();
  bind_ir_class();
  bind_current_graph(core);
}

}  // namespace abele::python
