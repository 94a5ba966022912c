#include "abele/dtype.h"
#include "frontend/python/binding.h"

namespace abele::python {
namespace {

// The complex dtypes are only names. The library refuses their numbers.
constexpr DType kComplex64{0x80};
constexpr DType kComplex128{0x81};

bool is_complex(DType dtype) { return dtype == kComplex64 || dtype == kComplex128; }

std::string name_in_python(DType dtype) {
  if (is_complex(dtype)) return dtype == kComplex64 ? "complex64" : "complex128";
  return std::string(name_of(dtype));
}

DType from_name(std::string_view name) {
  for (const DType dtype : {kComplex64, kComplex128}) {
    if (name == name_in_python(dtype)) return dtype;
  }
  return dtype_from_name(name);
}

DType as_dtype(const py::object& value) {
  if (py::isinstance<DType>(value)) return value.cast<DType>();
  if (py::isinstance<py::str>(value)) return from_name(std::string(py::str(value)));
  if (value.is(py::type::of(py::float_()))) return float32;
  if (value.is(py::type::of(py::int_()))) return int64;
  if (py::isinstance<py::dtype>(value) || py::isinstance<py::type>(value)) {
    return from_name(numpy_name(py::dtype::from_args(value)));
  }
  if (py::hasattr(value, "dtype") && !value.is(value.attr("dtype"))) {
    return as_dtype(value.attr("dtype"));
  }
  // PyTorch's dtypes are known by their text, so that it need not be imported.
  const std::string text = py::repr(value);
  constexpr std::string_view kTorch = "torch.";
  if (!text.starts_with(kTorch)) fail<ValueError>("as_dtype", "no dtype matches " + text);
  return from_name(text.substr(kTorch.size()));
}

py::dtype as_numpy(DType dtype) {
  return is_complex(dtype) ? py::dtype(name_in_python(dtype)) : numpy_dtype(dtype);
}

py::object as_torch(DType dtype) {
  const std::string name = name_in_python(dtype);
  if (dtype == uint16 || dtype == uint32 || dtype == uint64 || is_float8(dtype)) {
    fail<TypeError>("as_torch", "PyTorch does not compute with " + name);
  }
  return py::module_::import("torch").attr(name.c_str());
}

/// A property of dtypes, given its value for the complex ones.
auto with_complex(bool (*property)(DType), bool value) {
  return [=](DType dtype) { return is_complex(dtype) ? value : property(dtype); };
}

}  // namespace

void bind_dtypes(py::module_& dtypes) {
  declare<InternedClass<DType>>(dtypes, "dtype", "An element type. There is one object for each.")
      .def_property_readonly("name", &name_in_python, "Its name, such as 'float32'.")
      .def_property_readonly("is_int", with_complex(is_int, false),
                             "Whether it is an integer type, which bool is not.")
      .def_property_readonly("is_floating_point", with_complex(is_floating_point, false),
                             "Whether it is a real float of any width.")
      .def_property_readonly("is_signed", with_complex(is_signed, true),
                             "Whether it has negative values.")
      .def_property_readonly("is_complex", &is_complex,
                             "Whether it is complex, and so only a name.")
      .def("as_numpy", &as_numpy,
           "The same type in NumPy.\n\n"
           "float8_143 and float8_152 are structured dtypes with one byte field. bfloat16 and the\n"
           "other float8 dtypes are those of ml_dtypes.")
      .def("as_torch", &as_torch, "The same type in PyTorch.")
      .def_static("from_name", &from_name, "name"_a, "The dtype with this name.")
      .def_static("as_dtype", &as_dtype, "type_value"_a,
                  "The dtype for a name, a Python, NumPy or PyTorch type, or an array.")
      .def("__repr__", [](DType dtype) { return "abele.dtypes." + name_in_python(dtype); })
      // Copying and pickling give back the global of this name.
      .def("__reduce__", &name_in_python);

  for (const DType dtype : all_dtypes()) dtypes.attr(py::str(name_of(dtype))) = dtype;
  dtypes.attr("complex64") = kComplex64;
  dtypes.attr("complex128") = kComplex128;
  dtypes.attr("half") = float16;
  dtypes.attr("float") = float32;
  dtypes.attr("double") = float64;
  dtypes.attr("np_dtype_float8_143") = numpy_dtype(float8_143);
  dtypes.attr("np_dtype_float8_152") = numpy_dtype(float8_152);
}

}  // namespace abele::python
