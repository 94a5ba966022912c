#include "abele/tensor.h"

#include <optional>
#include <string>

#include "abele/ir.h"
#include "abele/ops/elementwise.h"
#include "abele/ops/linear.h"
#include "abele/subscript.h"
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

bool follows_popxl(const Tensor& tensor) { return tensor.ir().flavour() == Flavour::popxl; }

bool is_same(const Tensor& self, py::handle other) {
  if (py::isinstance<Tensor>(other)) return self.same_as(other.cast<Tensor>());
  if (follows_popxl(self)) return false;
  fail<TypeError>("==", "cannot compare " + type_name(py::cast(self)) + " with " +
                            type_name(other) + "; to compare elements, use ops.equal");
}

/// Nothing unless `object` is an integer. As in a slice, a huge one saturates.
std::optional<std::int64_t> integer_in(py::handle object) {
  // The `__index__` of an array is there even if it cannot work.
  const bool is_array = py::getattr(object, "ndim", py::int_(0)).not_equal(py::int_(0));
  if (is_array || PyBool_Check(object.ptr()) || PyIndex_Check(object.ptr()) == 0)
    return std::nullopt;
  const Py_ssize_t integer = PyNumber_AsSsize_t(object.ptr(), nullptr);
  if (PyErr_Occurred() == nullptr) return integer;
  PyErr_Clear();
  return std::nullopt;
}

Subscript subscript_in(std::string_view op, py::handle entry) {
  if (entry.is_none()) return new_axis;
  if (entry.is(py::ellipsis())) return ellipsis;
  if (py::isinstance<py::slice>(entry)) {
    const auto bound = [&](const char* name) {
      const py::object given = entry.attr(name);
      const std::optional<std::int64_t> integer = integer_in(given);
      if (!integer && !given.is_none())
        fail<TypeError>(op, "a slice takes integers, not " + type_name(given));
      return integer;
    };
    return range(bound("start"), bound("stop"), bound("step").value_or(1));
  }
  if (const std::optional<std::int64_t> index = integer_in(entry)) return *index;
  if (const std::optional<Operand> array = as_operand(entry)) {
    if (const auto* tensor = std::get_if<Tensor>(&array->value)) return *tensor;
    if (const auto* data = std::get_if<HostView>(&array->value)) return *data;
  }
  fail<TypeError>(op, "cannot index with " + type_name(entry));
}

std::vector<Subscript> key_in(std::string_view op, const py::object& key) {
  if (!py::isinstance<py::tuple>(key)) return {subscript_in(op, key)};
  std::vector<Subscript> entries;
  for (const py::handle entry : key) entries.push_back(subscript_in(op, entry));
  return entries;
}

void bind_indexing(TensorClass& tensor) {
  tensor.def(
      "__getitem__",
      [](const Tensor& self, const py::object& key) {
        return self.at(key_in("at", key), caller());
      },
      "A copy of a part, by NumPy's rules. But a bool mask keeps the shape, and zeroes the rest.");
  tensor.def(
      "__setitem__",
      [](const Tensor& self, const py::object& key, const Operand& value) {
        self.set(key_in("set", key), value, caller());
      },
      "Overwrites a part with `value`, which broadcasts.");
}

/// `__getitem__` makes a class a sequence. Where pybind11 or NumPy wants one, it would then take a
/// tensor apart, with an op for each element.
void deny_being_a_sequence(py::handle type) {
  reinterpret_cast<PyTypeObject*>(type.ptr())->tp_as_sequence->sq_item = nullptr;
}

/// What Tensor and each of its subclasses must be given anew.
template <typename Class>
void restrict_use(Class type) {
  type.def(py::init([](const py::args&, const py::kwargs&) -> typename Class::type* {
    fail<RuntimeError>("Tensor", "tensors come from ops, `variable`, `constant` and `graph_input`");
  }));
  deny_being_a_sequence(type);
}

void bind_properties(TensorClass& tensor) {
  tensor.def_property_readonly("name", &Tensor::name, "Its name scopes and name, joined by '/'.")
      .def_property_readonly("id", &Tensor::id, "Its name, made unique in the Ir.")
      .def_property_readonly("scope", &Tensor::scope,
                             "The name of its subgraph, or '' in a program.")
      .def_property_readonly("dtype", &Tensor::dtype, "The type of its elements.")
      .def_property_readonly("shape", tupled(&Tensor::shape), "Its size along each axis.")
      .def_property_readonly("meta_shape", tupled(&Tensor::meta_shape),
                             "Of a shard, the shape of the whole. Otherwise `()`.")
      .def_property_readonly(
          "spec", [](const Tensor& t) { return spec_to_python(t.spec()); },
          "Its shape, dtype and meta_shape, as a TensorSpec.")
      .def_property_readonly("rank", &Tensor::rank, "The number of axes.")
      .def_property_readonly("nelms", &Tensor::nelms, "The number of elements.")
      .def_property_readonly("graph", &Tensor::graph, "The graph that it belongs to.")
      .def_property_readonly("ir", &Tensor::ir, "The Ir of its graph.")
      .def(
          "strides",
          [](const Tensor& t, const std::optional<Shape>& shape) {
            return to_tuple(t.strides(shape, caller()));
          },
          "shape"_a = py::none(),
          "In bytes, for its dtype and `shape` in row-major order. By default, its own shape.")
      .def("__repr__", &repr)
      .def("__len__", &length)
      .def("__bool__", &truth);
  // None tells Python that a protocol is unsupported, and tells NumPy to leave `array + t` to us.
  for (const char* name : {"__iter__", "__contains__", "__array_ufunc__"}) {
    tensor.attr(name) = py::none();
  }
  tensor.def("__eq__", &is_same);
  tensor.attr("__hash__") = py::module_::import("builtins").attr("object").attr("__hash__");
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
      .def("detach_", located(&Tensor::detach_), "See `ops.detach_`.")
      .def("diag", located(&Tensor::diag), "The main diagonal of a matrix.")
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
  // In a popxl Ir, it may get the result of `rebinding` instead.
  const auto in_place = [&](const char* name, InPlaceOperator op,
                            BinaryOperator rebinding = nullptr) {
    const auto update = [op, rebinding](const Tensor& self, const Operand& rhs) {
      if (rebinding != nullptr && follows_popxl(self)) return rebinding({self, rhs.where}, rhs);
      op(self, rhs);
      return self;
    };
    tensor.def(name, update, py::is_operator());
  };

  unary("__neg__", &operator-);
  tensor.def("__abs__", located(ops::abs));
  unary("__invert__", &operator~);
  binary("__lt__", &operator<);
  binary("__le__", &operator<=);
  binary("__gt__", &operator>);
  binary("__ge__", &operator>=);
  reflected("__add__", "__radd__", &operator+);
  reflected("__sub__", "__rsub__", &operator-);
  reflected("__mul__", "__rmul__", &operator*);
  reflected("__truediv__", "__rtruediv__", &operator/);
  reflected("__floordiv__", "__rfloordiv__", &detail::floor_divide_operator);
  reflected("__mod__", "__rmod__", &operator%);
  reflected("__pow__", "__rpow__", &detail::pow_operator);
  reflected("__and__", "__rand__", &operator&);
  reflected("__or__", "__ror__", &operator|);
  reflected("__matmul__", "__rmatmul__", &detail::matmul_operator);
  in_place("__iadd__", &operator+=);
  in_place("__isub__", &operator-=, &operator-);
  in_place("__imul__", &operator*=, &operator*);
  in_place("__itruediv__", &operator/=, &operator/);
}

Tensor constant_of(py::handle data, std::optional<DType> dtype, std::optional<std::string> name,
                   bool downcast, std::optional<int> log2_scale,
                   std::optional<bool> nan_on_overflow) {
  const DataOptions options{dtype, std::move(name), downcast, log2_scale, nan_on_overflow};
  const std::optional<Number> number = plain_number(data);
  return number ? constant(*number, options, caller())
                : constant(host_view("constant", data), options, caller());
}

}  // namespace

void bind_tensor(py::module_& core) {
  TensorClass tensor = declared<Tensor>();

  bind_properties(tensor);
  bind_shorthands(tensor);
  bind_operators(tensor);
  bind_indexing(tensor);

  restrict_use(tensor);
  restrict_use(declare<InternedClass<Variable, Tensor>>(core, "Variable",
                                                        "State that lasts from run to run."));
  restrict_use(declare<InternedClass<Constant, Tensor>>(core, "Constant",
                                                        "Data that is part of the program."));
  core.def("constant", &constant_of, "data"_a, "dtype"_a = py::none(), "name"_a = py::none(),
           "downcast"_a = true, "log2_scale"_a = py::none(), "nan_on_overflow"_a = py::none(),
           "A copy of `data` in the current graph.\n\n"
           "Unless `dtype` is given, `downcast` narrows 64-bit data to 32 bits.\n"
           "`log2_scale` and `nan_on_overflow` are for a float8 `dtype`: see `fp8_utils`.");
}

}  // namespace abele::python
