#include "abele/dtype.h"
#include "frontend/python/binding.h"

namespace abele::python {
namespace {

DType as_dtype(const py::object& value) {
  if (py::isinstance<DType>(value)) return value.cast<DType>();
  if (py::isinstance<py::str>(value)) return dtype_from_name(std::string(py::str(value)));
  if (value.is(py::type::of(py::float_()))) return float32;
  if (value.is(py::type::of(py::int_()))) return int64;
  if (py::isinstance<py::dtype>(value) || py::isinstance<py::type>(value)) {
    return dtype_from_name(std::string(py::str(py::dtype::from_args(value).attr("name"))));
  }
  if (py::hasattr(value, "dtype") && !value.is(value.attr("dtype"))) {
    return as_dtype(value.attr("dtype"));
  }
  // PyTorch's dtypes are known by their text, so that it need not be imported.
  const std::string text = py::repr(value);
  constexpr std::string_view kTorch = "torch.";
  if (!text.starts_with(kTorch)) fail<ValueError>("as_dtype", "no dtype matches " + text);
  return dtype_from_name(text.substr(kTorch.size()));
}

py::object as_torch(DType dtype) {
  const std::string name(name_of(dtype));
  if (dtype == uint16 || dtype == uint32 || dtype == uint64) {
    fail<TypeError>("as_torch", "PyTorch does not compute with " + name);
  }
  return py::module_::import("torch").attr(name.c_str());
}

}  // namespace

void bind_dtypes(py::module_& dtypes) {
  declare<InternedClass<DType>>(dtypes, "dtype", "An element type. There is one object for each.")
      .def_property_readonly("name", &name_of, "NumPy's name for it.")
      .def_property_readonly("is_int", &is_int)
      .def_property_readonly("is_floating_point", &is_floating_point)
      .def_property_readonly("is_signed", &is_signed)
      .def_property_readonly("is_complex", [](DType) { return false; })
      .def("as_numpy", &numpy_dtype, "The same type in NumPy. bfloat16 needs ml_dtypes.")
      .def("as_torch", &as_torch, "The same type in PyTorch.")
      .def_static("from_name", &dtype_from_name, "name"_a, "The dtype with this name.")
      .def_static("as_dtype", &as_dtype, "type_value"_a,
                  "The dtype for a name, a Python, NumPy or PyTorch type, or an array.")
      .def("__repr__", [](DType dtype) { return "abele.dtypes." + std::string(name_of(dtype)); })
      // Copying and pickling give back the global of this name.
      .def("__reduce__", &name_of);

  for (const DType dtype : all_dtypes()) dtypes.attr(py::str(name_of(dtype))) = dtype;
  dtypes.attr("half") = float16;
  dtypes.attr("float") = float32;
  dtypes.attr("double") = float64;
}

}  // namespace abele::python
