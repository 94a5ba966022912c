#pragma once

#include <algorithm>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "abele/error.h"
#include "frontend/python/caller.h"
#include "frontend/python/host_data.h"
#include "frontend/python/identity.h"

// What the files that define `abele._core` share.
namespace abele::python {

namespace py = pybind11;
using pybind11::literals::operator""_a;

void bind_dtypes(py::module_& dtypes);
void bind_tensor(py::module_& core);
void bind_graph(py::module_& core);
void bind_replica_grouping(py::module_& core);
void bind_remote_buffer(py::module_& core);
void bind_variables(py::module_& core);
void bind_ops(py::module_& ops);
void bind_var_updates(py::module_& var_updates);
void bind_nn_ops(py::module_& ops, py::module_& var_updates);
void bind_float8(py::module_& ops);
void bind_fp8_utils(py::module_& fp8_utils);
void bind_calls(py::module_& ops);
void bind_control_flow(py::module_& ops);
void bind_collectives(py::module_& ops, py::module_& module);
void bind_context(py::module_& core);
void bind_transforms(py::module_& transforms);
void bind_session(py::module_& core);

/// Makes every function under `scope` report arguments that do not fit in the library's own form.
void reword_argument_errors(py::handle scope);

/// Adds a class to `scope`, under the name by which users know it.
template <typename Class, typename... Extras>
Class declare(py::module_& scope, const char* name, const char* doc, const Extras&... extras) {
  Class declared(scope, name, doc, extras...);
  declared.attr("__module__") = scope.attr("_public_name");
  return declared;
}

/// A class that the module declared early, because signatures in other files mention it.
template <typename T>
InternedClass<T> declared() {
  return py::reinterpret_borrow<InternedClass<T>>(py::type::of<T>());
}

template <typename Exception>
[[noreturn]] void fail(std::string_view op, std::string_view problem) {
  throw Exception(at_caller(std::string(op).append(": ").append(problem)));
}

inline std::string type_name(py::handle object) {
  return py::str(py::type::handle_of(object).attr("__name__"));
}

/// As `py::cast`, whose failure would be a RuntimeError that names neither the op nor the line.
template <typename T>
T expect(std::string_view op, std::string_view wanted, py::handle object) {
  py::detail::make_caster<T> caster;
  if (object.is_none() || !caster.load(object, /*convert=*/true)) {
    fail<TypeError>(op, "expected " + std::string(wanted) + ", not " + type_name(object));
  }
  return py::detail::cast_op<const T&>(caster);
}

/// The entries of any mapping. None has none.
inline py::dict entries_of(std::string_view op, const py::object& mapping) {
  if (mapping.is_none()) return {};
  if (!PyDict_Check(mapping.ptr()) && !py::hasattr(mapping, "keys")) {
    fail<TypeError>(op, "expected a mapping, not " + type_name(mapping));
  }
  return mapping;
}

template <typename T>
py::tuple to_tuple(const std::vector<T>& values) {
  return py::cast(values);
}

/// A getter of a vector as a getter of a tuple.
template <typename Self, typename T>
auto tupled(std::vector<T> (Self::*getter)() const) {
  return [getter](const Self& self) { return to_tuple((self.*getter)()); };
}

/// A dict in the order in which the keys were made. The map's own order varies from run to run.
template <typename Map>
py::dict to_dict(const Map& map) {
  std::vector<typename Map::key_type> keys;
  keys.reserve(map.size());
  for (const auto& entry : map) keys.push_back(entry.first);
  std::ranges::sort(keys, {}, [](const auto& key) { return key.handle().index(); });
  py::dict dict;
  for (const auto& key : keys) dict[py::cast(key)] = map.at(key);
  return dict;
}

/// Makes `==` mean identity, and an error with an object of another class.
template <typename T>
void compare_by_identity(InternedClass<T>& type, std::string_view advice = "") {
  type.attr("__hash__") =
      py::handle(reinterpret_cast<PyObject*>(&PyBaseObject_Type)).attr("__hash__");
  type.def("__eq__", [advice](py::handle self, py::handle other) {
    if (!py::isinstance<T>(other)) {
      fail<TypeError>("==", "cannot compare " + type_name(self) + " with " + type_name(other) +
                                std::string(advice));
    }
    return self.is(other);
  });
}

inline py::object spec_to_python(const TensorSpec& spec) {
  return py::module_::import("abele._spec")
      .attr("TensorSpec")(spec.shape, spec.dtype, spec.meta_shape);
}

}  // namespace abele::python
