#include <optional>
#include <string>

#include "abele/nn/init.h"
#include "abele/nn/link.h"
#include "frontend/python/session_base.h"
#include "frontend/python/training/bind.h"
#include "frontend/python/training/conversions.h"

namespace abele::python {
namespace {

using nn::Parameter;

/// pybind11 would make a plain function of the bare type.
struct Initialiser {
  nn::Initialiser fill;
};

HostArray copy_of(std::string_view op, py::handle data) {
  const HostView view = host_view(op, data);
  return {view, view.dtype() == float64 ? float32 : view.dtype()};
}

Parameter* create(py::handle data, const std::optional<Initialiser>& initialiser) {
  if (!initialiser && py::isinstance<py::tuple>(data)) {
    fail<TypeError>("Parameter", "a shape needs an `init`; give values as a list or an array");
  }
  if (!initialiser) return intern(Parameter(copy_of("Parameter", data)));
  return intern(
      Parameter(expect<Shape>("Parameter", "a shape", data), initialiser->fill, caller()));
}

py::array value_of(const Parameter& parameter) {
  const nn::SharedArray value = without_gil([&] { return parameter.value(kLater); });
  return read_only_array(value.view, value.owner);
}

py::object tensor_of(const Parameter& parameter) { return py::cast(parameter.tensor(caller())); }

/// Lets a parameter stand wherever a tensor is read.
void pass_for_tensor(InternedClass<Parameter>& type) {
  py::detail::get_type_info(typeid(Tensor))
      ->implicit_conversions.push_back([](PyObject* source, PyTypeObject* /*wanted*/) -> PyObject* {
        const py::handle object(source);
        if (!py::isinstance<Parameter>(object)) return nullptr;
        return tensor_of(object.cast<Parameter>()).release().ptr();
      });
  for (const char* name :
       {"__neg__", "__getitem__", "__add__", "__radd__", "__sub__", "__rsub__", "__mul__",
        "__rmul__", "__truediv__", "__rtruediv__", "__pow__", "__matmul__", "__rmatmul__"}) {
    type.def(name, [name](const Parameter& self, const py::args& args) {
      return tensor_of(self).attr(name)(*args);
    });
  }
  type.def_property_readonly(
      "T", [](const Parameter& self) { return self.tensor(caller()).T(caller()); },
      "Its tensor, with the axes reversed.");
  // See the same for Tensor.
  for (const char* name : {"__iter__", "__contains__", "__array_ufunc__"})
    type.attr(name) = py::none();
  reinterpret_cast<PyTypeObject*>(type.ptr())->tp_as_sequence->sq_item = nullptr;
}

void bind_parameter(py::module_& module) {
  auto type = declare<InternedClass<Parameter>>(
      module, "Parameter",
      "An array of a model. Each Ir that uses it gets a variable that starts with its value.\n\n"
      "Ops read it as they do a tensor. Only `assign` changes it in a program.",
      py::is_final());
  type.def(py::init(&create), "data"_a, "init"_a = py::none(),
           "A copy of `data`, float64 narrowed to float32. With `init`, `data` is the shape.")
      .def_static(
          "state",
          [](py::handle data) {
            return Parameter::state(nn::SharedArray::of(copy_of("state", data)));
          },
          "data"_a, "What is saved with a model but has no gradient, such as running statistics.")
      .def_property_readonly("name", &Parameter::name, "Its path from the outermost module.")
      .def_property_readonly(
          "shape", [](const Parameter& self) { return to_tuple(self.shape()); },
          "Its size along each axis.")
      .def_property_readonly("dtype", &Parameter::dtype, "The type of its elements.")
      .def_property_readonly("is_state", &Parameter::is_state, "Whether `state` made it.")
      .def_property("frozen", &Parameter::is_frozen, &Parameter::set_frozen,
                    "Whether optimizers that are made later leave it alone.")
      .def_property(
          "value", &value_of,
          [](const Parameter& self, py::handle data) {
            self.set_value(host_view("value", data), caller());
          },
          "Its present value, as a read-only array. Setting it copies.")
      .def("tensor", located(&Parameter::tensor),
           "A copy in the current graph. Floats that are not state come in the mode's compute "
           "dtype.")
      .def("master", located(&Parameter::master), "A copy in the current graph, in its own dtype.")
      .def("assign", located(&Parameter::assign), "value"_a, "Sets it when the current graph runs.")
      .def("__repr__", [](const Parameter& self) {
        return "Parameter[" + self.name() + " " + to_string(self.dtype(), self.shape()) + "]";
      });
  pass_for_tensor(type);
}

void bind_initialisers(py::module_& module) {
  declare<py::class_<Initialiser>>(module, "Initialiser", "What fills a new parameter.");
  module.def("manual_seed", &nn::manual_seed, "seed"_a,
             "Restarts the seeds that new parameters and optimizers draw. They start from 0.");
  module.def(
      "constant", [](double value) { return Initialiser{nn::init::constant(value)}; }, "value"_a,
      "The same for each element.");
  module.def(
      "uniform",
      [](double low, double high) { return Initialiser{nn::init::uniform(low, high, caller())}; },
      "low"_a, "high"_a, "Evenly between two bounds.");
  module.def(
      "normal",
      [](double mean, double std) { return Initialiser{nn::init::normal(mean, std, caller())}; },
      "mean"_a = 0.0, "std"_a = 1.0, "From a normal distribution.");
}

void bind_link(py::module_& module) {
  declare<py::class_<nn::Link>>(
      module, "Link",
      "Keeps the parameters that a new Session uses in step with its variables.\n\n"
      "`jit` and the Trainer have their own. Values move only when the other side needs them.")
      .def(py::init([](const Scoped<Session>& session) { return nn::Link(session); }), "session"_a)
      .def(
          "push", [](nn::Link& self) { without_gil([&] { self.push(kLater); }); },
          "Before a run: writes the variables of parameters that have changed elsewhere.")
      .def("pull", &nn::Link::pull,
           "After a run: the parameters that a program assigns are then read from the Session.")
      .def("parameters", &nn::Link::parameters, "Those that the Session uses.");
}

}  // namespace

void bind_parameters(py::module_& module) {
  bind_initialisers(module);
  bind_parameter(module);
  bind_link(module);
}

}  // namespace abele::python
