#include "frontend/python/host_data.h"

#include <array>
#include <bit>
#include <memory>
#include <string>
#include <utility>

#include "abele/error.h"
#include "frontend/python/binding.h"
#include "frontend/python/dlpack.h"

namespace abele::python {
namespace {

bool is_byte_swapped(const py::array& array) {
  return array.dtype().byteorder() == (std::endian::native == std::endian::little ? '>' : '<');
}

DType dtype_of_array(std::string_view op, const py::array& array) {
  const py::dtype dtype = array.dtype();
  const auto size = static_cast<std::size_t>(dtype.itemsize());
  const std::size_t width = std::countr_zero(size);
  if (size <= sizeof(std::int64_t)) {
    switch (dtype.kind()) {
      case 'b': return bool_;
      case 'i': return std::array{int8, int16, int32, int64}[width];
      case 'u': return std::array{uint8, uint16, uint32, uint64}[width];
      default: break;
    }
  }
  // The types of ml_dtypes share kinds with NumPy's own, but not these codes.
  switch (dtype.char_()) {
    case 'e': return float16;
    case 'f': return float32;
    case 'd': return float64;
    default: break;
  }
  const std::string name = numpy_name(dtype);
  for (const DType known : {bfloat16, float8_143, float8_152, float8_e4m3fn, float8_e5m2}) {
    if (name == name_of(known)) return known;
  }
  fail<TypeError>(op, "host data must hold bools, integers or floats, not " + name);
}

/// An array over the memory of `data`, if it has any to share.
std::optional<py::array> existing_array(py::handle data) {
  if (py::isinstance<py::array>(data)) return py::reinterpret_borrow<py::array>(data);
  if (!py::hasattr(data, "__dlpack__")) return std::nullopt;
  return from_dlpack(data);
}

bool is_host_data(py::handle data) {
  return PyList_Check(data.ptr()) || PyTuple_Check(data.ptr()) || py::hasattr(data, "__array__") ||
         py::hasattr(data, "__dlpack__");
}

py::array new_array(std::string_view op, py::handle data) {
  if (py::isinstance<Tensor>(data)) fail<TypeError>(op, "expected host data, not a Tensor");
  try {
    return py::module_::import("numpy").attr("asarray")(data);
  } catch (const py::error_already_set& error) {
    if (!error.matches(PyExc_ValueError)) throw;
    fail<ValueError>(
        op, "the " + type_name(data) + " is no array: " + std::string(py::str(error.value())));
  }
}

py::dtype new_numpy_dtype(DType dtype) {
  const std::string name(name_of(dtype));
  if (dtype == float8_143 || dtype == float8_152) {
    py::list fields;
    fields.append(py::make_tuple(name, "u1"));
    return py::dtype::from_args(fields);
  }
  // Importing it teaches NumPy the names.
  if (dtype == bfloat16 || is_float8(dtype)) py::module_::import("ml_dtypes");
  return py::dtype(name);
}

}  // namespace

std::string numpy_name(const py::dtype& dtype) {
  std::string name = py::str(dtype.attr("name"));
  for (const auto& [known, in_ml_dtypes] :
       {std::pair(float8_143, "float8_e4m3fnuz"), std::pair(float8_152, "float8_e5m2fnuz")}) {
    if (name == in_ml_dtypes || dtype.equal(numpy_dtype(known))) return std::string(name_of(known));
  }
  return name;
}

py::dtype numpy_dtype(DType dtype) {
  // Looking a dtype up by name takes longer than a small step.
  static std::array<py::handle, std::numeric_limits<std::uint8_t>::max()> known;
  py::handle& entry = known[static_cast<std::size_t>(dtype)];
  if (!entry) entry = new_numpy_dtype(dtype).release();
  return py::reinterpret_borrow<py::dtype>(entry);
}

std::optional<Number> plain_number(py::handle data) {
  PyObject* object = data.ptr();
  if (PyBool_Check(object)) return Number(object == Py_True);
  if (PyFloat_Check(object)) return Number(PyFloat_AS_DOUBLE(object));
  if (!PyLong_Check(object)) return std::nullopt;

  int overflow = 0;
  const auto value = PyLong_AsLongLongAndOverflow(object, &overflow);
  if (overflow == 0) return Number(value);
  const auto unsigned_value = PyLong_AsUnsignedLongLong(object);
  if (PyErr_Occurred() == nullptr) return Number(unsigned_value);
  PyErr_Clear();
  // Only a floating-point dtype can hold it.
  return Number(static_cast<double>(py::float_(py::reinterpret_borrow<py::object>(data))));
}

HostView host_view(std::string_view op, py::handle data) {
  std::optional<py::array> existing = existing_array(data);
  py::array array = existing ? std::move(*existing) : new_array(op, data);
  if (is_byte_swapped(array)) array = array.attr("astype")(array.dtype().attr("newbyteorder")("="));
  py::detail::loader_life_support::add_patient(array);
  return view_of(op, array);
}

py::array shared_array(std::string_view op, py::handle data) {
  if (!py::isinstance<py::array>(data) && lies_on_gpu(data)) {
    fail<TypeError>(
        op, "the array must be in the host's memory, but this " + type_name(data) + " is on a GPU");
  }
  std::optional<py::array> array = existing_array(data);
  if (!array) fail<TypeError>(op, "expected an array to use in place, not " + type_name(data));
  if (is_byte_swapped(*array)) {
    fail<TypeError>(op, "an array that is used in place must have this machine's byte order");
  }
  return std::move(*array);
}

HostView view_of(std::string_view op, const py::array& array) {
  return {array.data(), dtype_of_array(op, array),
          Shape(array.shape(), array.shape() + array.ndim()),
          Strides(array.strides(), array.strides() + array.ndim())};
}

MutableHostView mutable_view_of(std::string_view op, const py::array& array) {
  if (!array.writeable()) fail<ValueError>(op, "an output array is read-only");
  const HostView view = view_of(op, array);
  return {const_cast<void*>(view.data()), view.dtype(), view.shape(), view.strides()};
}

py::array read_only_array(const HostView& view, std::shared_ptr<const void> owner) {
  using Owner = std::shared_ptr<const void>;
  const py::capsule base(new Owner(std::move(owner)),
                         [](void* held) { delete static_cast<Owner*>(held); });
  py::array array(numpy_dtype(view.dtype()), view.shape(), view.strides(), view.data(), base);
  array.attr("setflags")("write"_a = false);
  return array;
}

py::array to_numpy(HostArray array) {
  auto owned = std::make_unique<HostArray>(std::move(array));
  const py::capsule owner(owned.get(), [](void* held) { delete static_cast<HostArray*>(held); });
  const HostArray* held = owned.release();
  return {numpy_dtype(held->dtype()), held->shape(), held->data(), owner};
}

std::optional<Operand> as_operand(py::handle source) {
  if (py::isinstance<Tensor>(source)) return Operand(source.cast<Tensor>(), caller());
  if (const std::optional<Number> number = plain_number(source)) return Operand(*number, caller());
  if (is_host_data(source)) return Operand(host_view("operand", source), caller());
  // A parameter converts.
  py::detail::make_caster<Tensor> caster;
  if (!caster.load(source, /*convert=*/true)) return std::nullopt;
  return Operand(py::detail::cast_op<const Tensor&>(caster), caller());
}

}  // namespace abele::python
