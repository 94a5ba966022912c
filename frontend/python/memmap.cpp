#include "frontend/python/memmap.h"

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <utility>

#include "frontend/python/binding.h"

namespace abele::python {
namespace {

/// Names a tensor without keeping its Ir alive.
using Key = std::pair<std::uint64_t, std::uint32_t>;

Key key_of(const Tensor& tensor) { return {tensor.ir().id(), tensor.handle().index()}; }

/// The GIL guards it. It is never destroyed, as an Ir can outlive static destructors.
std::map<Key, py::object>& memmaps() {
  static auto* memmaps = new std::map<Key, py::object>();
  return *memmaps;
}

/// Runs when the Ir and its Sessions are gone, on any thread.
void forget(const std::optional<Key>* key) {
  const std::unique_ptr<const std::optional<Key>> owned(key);
  if (!key->has_value() || Py_IsInitialized() == 0) return;
  const py::gil_scoped_acquire gil;
  // Freeing the array may run Python code, so the entry leaves the map first.
  const auto entry = memmaps().extract(**key);
}

}  // namespace

bool is_memmap(py::handle data) {
  return py::isinstance<py::array>(data) &&
         py::isinstance(data, py::module_::import("numpy").attr("memmap"));
}

Tensor memmap_variable(std::string_view op, py::handle memmap, const VariableMaker& make) {
  const py::array array = shared_array(op, memmap);
  const std::shared_ptr<std::optional<Key>> key(new std::optional<Key>(), &forget);
  const auto flush = [memmap] {
    const py::gil_scoped_acquire gil;
    memmap.attr("flush")();
  };
  Tensor variable =
      make(array.writeable() ? InitialValue::mapped(mutable_view_of(op, array), key, flush)
                             : InitialValue::mapped(view_of(op, array), key, nullptr));
  memmaps().emplace(key->emplace(key_of(variable)), array);
  return variable;
}

py::object memmap_of(const Tensor& tensor) {
  const auto entry = memmaps().find(key_of(tensor));
  return entry == memmaps().end() ? py::object() : entry->second;
}

}  // namespace abele::python
