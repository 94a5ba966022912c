#include "frontend/python/training/data.h"

#include <optional>
#include <vector>

#include "frontend/python/training/conversions.h"

namespace abele::python {
namespace {

std::optional<train::Chunk> next_chunk(const py::object& iterator) {
  const py::gil_scoped_acquire gil;
  const auto arrays = py::reinterpret_steal<py::object>(PyIter_Next(iterator.ptr()));
  if (PyErr_Occurred() != nullptr) throw py::error_already_set();
  if (!arrays) return std::nullopt;
  // What `host_view` converts lives as long as this, and not to the end of the fit.
  const py::detail::loader_life_support converted;
  train::Chunk chunk;
  for (const py::handle array : arrays) chunk.emplace_back(host_view("Data", array));
  return chunk;
}

train::IteratorForEpoch iterators_of(const py::object& open) {
  return [open = share(open)](std::int64_t epoch) -> train::Iterator {
    const py::gil_scoped_acquire gil;
    return [iterator = share((*open)(epoch))] { return next_chunk(*iterator); };
  };
}

}  // namespace

train::Data data_of(py::handle data) {
  const Fields fields("Data", data.attr("__dict__"));
  train::DataOptions options;
  fields.read("batch_size", options.batch_size)
      .read("shuffle", options.shuffle)
      .read("seed", options.seed)
      .read("shuffle_buffer", options.shuffle_buffer)
      .read("prefetch", options.prefetch);
  if (fields["_arrays"].is_none())
    return train::Data(iterators_of(data.attr("_open")), options, caller());
  std::vector<HostView> arrays;
  for (const py::handle array : fields["_arrays"]) arrays.push_back(host_view("Data", array));
  return train::Data(arrays, options, caller());
}

}  // namespace abele::python
