#include <exception>

#include "abele/error.h"
#include "abele/ops/call.h"
#include "frontend/python/binding.h"

namespace abele::python {
namespace {

/// Messages quote users' names and paths, which need not be valid UTF-8.
void raise(py::handle type, const Error& error) {
  const std::string_view text = error.what();
  const auto message = py::reinterpret_steal<py::object>(
      PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "backslashreplace"));
  if (message) py::set_error(type, message);
}

void translate_exceptions(py::module_& core) {
  static const py::handle internal_error = PyErr_NewExceptionWithDoc(
      "abele.InternalError", "A fault in Abele itself.", PyExc_Exception, nullptr);
  core.attr("InternalError") = internal_error;

  // NOLINTNEXTLINE(performance-unnecessary-value-param): pybind11 sets the signature.
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      std::rethrow_exception(thrown);
    } catch (const ValueError& error) {
      raise(PyExc_ValueError, error);
    } catch (const TypeError& error) {
      raise(PyExc_TypeError, error);
    } catch (const IndexError& error) {
      raise(PyExc_IndexError, error);
    } catch (const MemoryError& error) {
      raise(PyExc_MemoryError, error);
    } catch (const InternalError& error) {
      raise(internal_error, error);
    } catch (const Error& error) {
      raise(PyExc_RuntimeError, error);
    }
  });
}

/// The part of the extension that the package's module `public_name` exports.
py::module_ submodule(py::module_& core, const char* name, const char* public_name) {
  py::module_ module = core.def_submodule(name);
  module.attr("_public_name") = public_name;
  return module;
}

void declare_shared_classes(py::module_& core) {
  declare<InternedClass<Ir>>(core, "Ir", "A whole tensor program: graphs, variables and streams.");
  declare<InternedClass<Graph>>(
      core, "Graph", "A list of ops with inputs and outputs. `with graph:` appends ops to it.");
  declare<InternedClass<Tensor>>(core, "Tensor", "A value in a graph. `==` means identity.");
}

}  // namespace

PYBIND11_MODULE(_core, core) {
  core.attr("_public_name") = "abele";
  core.attr("__version__") = ABELE_VERSION;
  core.def("_at_caller", &at_caller, "message"_a);
  translate_exceptions(core);

  py::module_ dtypes = submodule(core, "dtypes", "abele.dtypes");
  py::module_ ops = submodule(core, "ops", "abele.ops");
  py::module_ var_updates = submodule(core, "var_updates", "abele.ops.var_updates");
  py::module_ transforms = submodule(core, "transforms", "abele.transforms");

  // A class must exist before a signature mentions it, or the docstring shows its C++ name.
  bind_dtypes(dtypes);
  declare_shared_classes(core);
  bind_tensor(core);
  bind_graph(core);
  bind_ops(ops);
  bind_calls(ops);
  bind_var_updates(var_updates);
  bind_transforms(transforms);
  bind_session(core);
}

}  // namespace abele::python
