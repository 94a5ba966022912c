#include "frontend/python/caller.h"

#include <set>

#include <pybind11/pybind11.h>

namespace abele::python {
namespace {

namespace py = pybind11;

template <typename T>
py::object own(T* reference) {
  return py::reinterpret_steal<py::object>(reinterpret_cast<PyObject*>(reference));
}

/// The UTF-8 form of a str, which lives at least as long as the str.
std::string_view text_of(py::handle text) {
  Py_ssize_t size = 0;
  if (const char* data = PyUnicode_AsUTF8AndSize(text.ptr(), &size)) {
    return {data, static_cast<std::size_t>(size)};
  }
  // A file name that is not valid Unicode has no UTF-8 form to borrow.
  PyErr_Clear();
  static std::set<std::string> escaped;
  return *escaped.insert(text.attr("encode")("utf-8", "backslashreplace").cast<std::string>())
              .first;
}

bool is_in_package(PyFrameObject* frame) {
  static const py::handle key = PyUnicode_InternFromString("__name__");
  PyObject* name = PyDict_GetItem(own(PyFrame_GetGlobals(frame)).ptr(), key.ptr());
  if (name == nullptr || !PyUnicode_Check(name)) return false;
  const std::string_view module = text_of(name);
  return module.starts_with("abele.") || module.starts_with("popxl.");
}

}  // namespace

Location caller() {
  // A running frame is kept alive by the thread, and with it its code and file name.
  PyFrameObject* frame = PyEval_GetFrame();
  while (frame != nullptr && is_in_package(frame)) {
    frame = reinterpret_cast<PyFrameObject*>(own(PyFrame_GetBack(frame)).ptr());
  }
  if (frame == nullptr) return {"", 0};
  const py::object code = own(PyFrame_GetCode(frame));
  return {text_of(reinterpret_cast<PyCodeObject*>(code.ptr())->co_filename),
          static_cast<std::uint32_t>(std::max(PyFrame_GetLineNumber(frame), 0))};
}

std::string at_caller(std::string_view message) {
  const Location where = caller();
  std::string text(message);
  if (where.file.empty()) return text;
  return text + " (" + std::string(where.file) + ":" + std::to_string(where.line) + ")";
}

}  // namespace abele::python
