#include <exception>

#include "abele/error.h"
#include "abele/ops/call.h"
#include "abele/session.h"
#include "frontend/python/binding.h"
#include "frontend/python/custom_call.h"
#include "frontend/python/dlpack.h"
#include "frontend/python/function_transforms.h"
#include "frontend/python/tensor_file.h"
#include "frontend/python/training/bind.h"

namespace abele::python {
namespace {

/// Messages quote users' names and paths, which need not be valid UTF-8.
void raise(py::handle type, const Error& error) {
  const std::string text = detail::with_location(error.what(), caller());
  const auto message = py::reinterpret_steal<py::object>(
      PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "backslashreplace"));
  if (message) py::set_error(type, message);
}

void translate_exceptions(py::module_& core) {
  static const py::handle internal_error = PyErr_NewExceptionWithDoc(
      "abele.InternalError", "A fault in Abele itself.", PyExc_Exception, nullptr);
  core.attr("InternalError") = internal_error;
  static const py::handle core_error = PyErr_NewExceptionWithDoc(
      "abele.CoreError", "What PopXL's core library would have raised.", PyExc_Exception, nullptr);
  core.attr("CoreError") = core_error;
  static const py::handle scale_error = PyErr_NewExceptionWithDoc(
      "abele.ScaleError", "A float8 op's `log2_scale` was out of range in a run.",
      PyExc_RuntimeError, nullptr);
  core.attr("ScaleError") = scale_error;

  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      std::rethrow_exception(std::move(thrown));
    } catch (const ValueError& error) {
      raise(PyExc_ValueError, error);
    } catch (const TypeError& error) {
      raise(PyExc_TypeError, error);
    } catch (const IndexError& error) {
      raise(PyExc_IndexError, error);
    } catch (const MemoryError& error) {
      raise(PyExc_MemoryError, error);
    } catch (const NotImplementedError& error) {
      raise(PyExc_NotImplementedError, error);
    } catch (const InternalError& error) {
      raise(internal_error, error);
    } catch (const CoreError& error) {
      raise(core_error, error);
    } catch (const ScaleError& error) {
      raise(scale_error, error);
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
  declare<InternedClass<Ir>>(core, "Ir", "A whole tensor program: graphs, variables and streams.",
                             py::dynamic_attr());
  declare<InternedClass<Graph>>(
      core, "Graph", "A list of ops with inputs and outputs. `with graph:` appends ops to it.",
      py::dynamic_attr());
  declare<InternedClass<Tensor>>(core, "Tensor", "A value in a graph. `==` means identity.",
                                 py::dynamic_attr());
}

}  // namespace

PYBIND11_MODULE(_core, core) {
  core.attr("_public_name") = "abele";
  core.attr("__version__") = ABELE_VERSION;
  core.def("_at_caller", &at_caller, "message"_a);
  core.def("_from_dlpack", &from_dlpack, "data"_a);
  translate_exceptions(core);

  py::module_ dtypes = submodule(core, "dtypes", "abele.dtypes");
  py::module_ fp8_utils = submodule(core, "fp8_utils", "abele.fp8_utils");
  py::module_ ops = submodule(core, "ops", "abele.ops");
  py::module_ var_updates = submodule(core, "var_updates", "abele.ops.var_updates");
  py::module_ collectives = submodule(core, "collectives", "abele.ops.collectives");
  py::module_ transforms = submodule(core, "transforms", "abele.transforms");

  // A class must exist before a signature mentions it, or the docstring shows its C++ name.
  bind_dtypes(dtypes);
  declare_shared_classes(core);
  bind_replica_grouping(core);
  bind_tensor(core);
  bind_graph(core);
  bind_remote_buffer(core);
  bind_variables(core);
  bind_context(core);
  bind_ops(ops);
  bind_nn_ops(ops, var_updates);
  bind_float8(ops);
  bind_fp8_utils(fp8_utils);
  bind_calls(ops);
  bind_control_flow(ops);
  bind_custom_call(core, ops);
  bind_collectives(ops, collectives);
  bind_var_updates(var_updates);
  bind_transforms(transforms);
  bind_function_transforms(transforms);
  bind_session(core);
  bind_tensor_files(core);
  py::module_ nn = submodule(core, "nn", "abele.nn");
  py::module_ train = submodule(core, "train", "abele.train");
  bind_parameters(nn);
  bind_modules(nn);
  bind_layers(nn);
  bind_optimizers(train);
  bind_trainer(train);
  bind_callbacks(train);
  reword_argument_errors(core);
}

}  // namespace abele::python
