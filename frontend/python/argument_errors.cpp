// When arguments do not fit, pybind11 lists signatures and reprs over several lines, and offers no
// way to change that. All its functions share one entry point, so that is replaced here.

#include <cstddef>
#include <string>

#include "frontend/python/binding.h"

namespace abele::python {
namespace {

using EntryPoint = PyObject* (*)(PyObject*, PyObject* const*, std::size_t, PyObject*);

EntryPoint original_entry = nullptr;

/// "(Tensor, axis=str)".
std::string types_given(PyObject* const* args, std::size_t count, py::handle keywords) {
  const std::size_t named = keywords ? py::len(keywords) : 0;
  std::string text = "(";
  for (std::size_t i = 0; i < count + named; ++i) {
    if (i > 0) text += ", ";
    if (i >= count) text += std::string(py::str(keywords[py::int_(i - count)])) + "=";
    text += type_name(args[i]);
  }
  return text + ")";
}

void reword(PyObject* self, PyObject* const* args, std::size_t count, py::handle keywords) {
  py::error_already_set error;
  const py::object module = py::module_::import("abele._argument_errors");
  const py::object message = module.attr("reword")(
      error.value(), py::detail::function_record_ptr_from_PyObject(self)->name,
      types_given(args, count, keywords));
  if (message.is_none()) {
    error.restore();
  } else {
    py::set_error(error.type(), message);
  }
}

PyObject* enter(PyObject* self, PyObject* const* args, std::size_t count, PyObject* keywords) {
  PyObject* result = original_entry(self, args, count, keywords);
  if (result == nullptr && (PyErr_ExceptionMatches(PyExc_TypeError) != 0 ||
                            PyErr_ExceptionMatches(PyExc_ValueError) != 0)) {
    try {
      reword(self, args, PyVectorcall_NARGS(count), keywords);
    } catch (py::error_already_set& error) {
      error.restore();
    } catch (const std::exception& error) {
      py::set_error(PyExc_TypeError, error.what());
    }
  }
  return result;
}

void replace_entry(py::handle member) {
  if (PyInstanceMethod_Check(member.ptr())) member = PyInstanceMethod_GET_FUNCTION(member.ptr());
  if (!PyCFunction_Check(member.ptr())) return;
  PyMethodDef& method = *reinterpret_cast<PyCFunctionObject*>(member.ptr())->m_ml;
  const auto entry = reinterpret_cast<EntryPoint>(reinterpret_cast<void (*)()>(method.ml_meth));
  // Older versions of pybind11 have another calling convention, and keep their own wording.
  if (entry != original_entry || method.ml_flags != (METH_FASTCALL | METH_KEYWORDS)) return;
  method.ml_meth = reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(&enter));
}

}  // namespace

void reword_argument_errors(py::handle scope) {
  if (original_entry == nullptr) {
    const py::cpp_function sample([] {});
    original_entry = reinterpret_cast<EntryPoint>(
        reinterpret_cast<void (*)()>(PyCFunction_GET_FUNCTION(sample.ptr())));
  }
  for (const auto [name, member] : py::dict(scope.attr("__dict__"))) {
    if (PyModule_Check(scope.ptr()) &&
        (PyModule_Check(member.ptr()) || PyType_Check(member.ptr()))) {
      reword_argument_errors(member);
    } else if (PyObject_TypeCheck(member.ptr(), &PyProperty_Type)) {
      replace_entry(member.attr("fset"));
    } else {
      replace_entry(member);
    }
  }
}

}  // namespace abele::python
