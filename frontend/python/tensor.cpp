#include "abele/tensor.h"

#include <optional>
#include <string>

#include "abele/ops/linear.h"
#include "frontend/python/binding.h"

namespace abele::python {
namespace {

using TensorClass = InternedClass<Tensor>;
using UnaryOperator = Tensor (*)(const Operand&);
using BinaryOperator = Tensor (*)(const Operand&, const Operand&);
using InPlaceOperator = Tensor (*)(const Tensor&, const Operand&);

std::string repr(const Tensor& tensor) {
  return type_name(py::cast(tensor)) + "[" + tensor.id() + " " +
         to_string(tensor.dtype(), tensor.shape()) + "]";
}

std::int64_t length(const Tensor& tensor) {
  if (tensor.rank() == 0) fail<ValueError>("len", "a tensor of rank 0 has no length");
  return tensor.shape().front();
}

/// Python would go by the length, so that `if a < b:` always held.
bool truth(const Tensor& tensor) {
  if (tensor.dtype() == bool_) {
    fail<TypeError>("bool", "a tensor has no value until the program runs; use ops.where");
  }
  return length(tensor) != 0;
}

void bind_properties(TensorClass& tensor) {
  tensor.def_property_readonly("name", &Tensor::name, "Its name scopes and name, joined by '/'.")
      .def_property_readonly("id", &Tensor::id, "Its name, made unique in the Ir.")
      .def_property_readonly("dtype", &Tensor::dtype)
      .def_property_readonly("shape", tupled(&Tensor::shape))
      .def_property_readonly("spec", [](const Tensor& t) { return spec_to_python(t.spec()); })
      .def_property_readonly("rank", &Tensor::rank)
      .def_property_readonly("nelms", &Tensor::nelms, "The number of elements.")
      .def_property_readonly("graph", &Tensor::graph)
      .def_property_readonly("ir", &Tensor::ir)
      .def("__repr__", &repr)
      .def("__len__", &length)
      .def("__bool__", &truth);
  // None tells Python that a protocol is unsupported, and tells NumPy to leave `array + t` to us.
  for (const char* name : {"__iter__", "__contains__", "__array_ufunc__"}) {
    tensor.attr(name) = py::none();
  }
  compare_by_identity(tensor, "; to compare elements, use ops.equal");
}

void bind_shorthands(TensorClass& tensor) {
  tensor.def("reshape", located(&Tensor::reshape), "shape"_a, "See `ops.reshape`.")
      .def("reshape_", located(&Tensor::reshape_), "shape"_a, "See `ops.reshape_`.")
      .def("flatten", located(&Tensor::flatten), "See `ops.flatten`.")
      .def("flatten_", located(&Tensor::flatten_), "See `ops.flatten_`.")
      .def("transpose", located(&Tensor::transpose), "permutation"_a = py::none(),
           "See `ops.transpose`.")
      .def("transpose_", located(&Tensor::transpose_), "permutation"_a = py::none(),
           "See `ops.transpose_`.")
      .def("detach", located(&Tensor::detach), "See `ops.detach`.")
      .def_property_readonly("T", located(&Tensor::T), "A copy with the axes reversed.")
      .def_property_readonly("T_", located(&Tensor::T_), "A view with the axes reversed.");
}

void bind_operators(TensorClass& tensor) {
  const auto unary = [&](const char* name, UnaryOperator op) { tensor.def(name, op); };
  const auto binary = [&](const char* name, BinaryOperator op) {
    tensor.def(name, op, py::is_operator());
  };
  const auto reflected = [&](const char* name, const char* reflected_name, BinaryOperator op) {
    binary(name, op);
    tensor.def(
        reflected_name, [op](const Operand& self, const Operand& lhs) { return op(lhs, self); },
        py::is_operator());
  };
  // The name that is assigned to keeps its tensor, which may be a Variable or a dict's key.
  const auto in_place = [&](const char* name, InPlaceOperator op) {
    const auto update = [op](const Tensor& self, const Operand& rhs) {
      op(self, rhs);
      return self;
    };
    tensor.def(name, update, py::is_operator());
  };

  unary("__neg__", &operator-);
  unary("__invert__", &operator~);
  binary("__lt__", &operator<);
  binary("__le__", &operator<=);
  binary("__gt__", &operator>);
  binary("__ge__", &operator>=);
  reflected("__add__", "__radd__", &operator+);
  reflected("__sub__", "__rsub__", &operator-);
  reflected("__mul__", "__rmul__", &operator*);
  reflected("__truediv__", "__rtruediv__", &operator/);
  reflected("__and__", "__rand__", &operator&);
  reflected("__or__", "__ror__", &operator|);
  reflected("__matmul__", "__rmatmul__", &detail::matmul_operator);
  in_place("__iadd__", &operator+=);
  in_place("__isub__", &operator-=);
  in_place("__imul__", &operator*=);
  in_place("__itruediv__", &operator/=);
}

/// Binds the two overloads of `variable` or `constant` as one function.
void bind_data_tensor(py::module_& core, const char* op,
                      Tensor (*from_view)(const HostView&, const DataOptions&, Location),
                      Tensor (*from_number)(Number, const DataOptions&, Location),
                      const char* doc) {
  core.def(
      op,
      [=](py::handle data, std::optional<DType> dtype, std::optional<std::string> name,
          bool downcast) {
        const DataOptions options{.dtype = dtype, .name = std::move(name), .downcast = downcast};
        const std::optional<Number> number = plain_number(data);
        return number ? from_number(*number, options, caller())
                      : from_view(host_view(op, data), options, caller());
      },
      "data"_a, "dtype"_a = py::none(), "name"_a = py::none(), "downcast"_a = true, doc);
}

}  // namespace

void bind_tensor(py::module_& core) {
  TensorClass tensor = declared<Tensor>();
  tensor.def(py::init([](const py::args&, const py::kwargs&) -> Tensor* {
    fail<RuntimeError>("Tensor", "tensors come from ops, `variable`, `constant` and `graph_input`");
  }));
  bind_properties(tensor);
  bind_shorthands(tensor);
  bind_operators(tensor);

  declare<InternedClass<Variable, Tensor>>(core, "Variable", "State that lasts from run to run.");
  declare<InternedClass<Constant, Tensor>>(core, "Constant", "Data that is part of the program.");
  bind_data_tensor(core, "variable", &variable, &variable,
                   "State that starts as a copy of `data`. Make it in a top-level graph.\n\n"
                   "Unless `dtype` is given, `downcast` narrows 64-bit data to 32 bits.");
  bind_data_tensor(core, "constant", &constant, &constant,
                   "A copy of `data` in the current graph.\n\n"
                   "Unless `dtype` is given, `downcast` narrows 64-bit data to 32 bits.");
}

}  // namespace abele::python
