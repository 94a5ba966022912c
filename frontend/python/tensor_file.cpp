#include "frontend/python/tensor_file.h"

#include <filesystem>
#include <memory>
#include <optional>

#include <pybind11/stl/filesystem.h>

#include "abele/tensor_file.h"
#include "frontend/python/binding.h"
#include "frontend/python/gil.h"

namespace abele::python {
namespace {

constexpr std::string_view kSave = "save_tensors";

std::string text_of(std::string_view what, py::handle object) {
  if (!py::isinstance<py::str>(object)) {
    fail<TypeError>(kSave, std::string(what) + " must be a str, not " + type_name(object));
  }
  // A lone surrogate then fails where all that is not UTF-8 does.
  return object.attr("encode")("utf-8", "surrogatepass").cast<std::string>();
}

void save(const std::filesystem::path& path, const py::object& tensors, const py::object& metadata,
          std::optional<std::int64_t> max_shard_bytes) {
  NamedViews views;
  for (const auto& [name, data] : entries_of(kSave, tensors)) {
    views.emplace(text_of("a tensor's name", name), host_view(kSave, data));
  }
  SaveTensorsOptions options{.max_shard_bytes = max_shard_bytes};
  for (const auto& [key, value] : entries_of(kSave, metadata)) {
    options.metadata.emplace(text_of("a key of the metadata", key),
                             text_of("a value of the metadata", value));
  }
  without_gil([&] { save_tensors(path, views, options); });
}

py::tuple load(const std::filesystem::path& path) {
  const TensorFile file = without_gil([&] { return load_tensors(path); });
  return py::make_tuple(arrays_in(file), file.metadata);
}

}  // namespace

py::dict arrays_in(const TensorFile& file) {
  const auto mappings = std::make_shared<const decltype(file.mappings)>(file.mappings);
  py::dict arrays;
  for (const auto& [name, view] : file.tensors)
    arrays[py::str(name)] = read_only_array(view, mappings);
  return arrays;
}

void bind_tensor_files(py::module_& core) {
  core.def("_load_tensors", &load, "path"_a);
  core.def("save_tensors", &save, "path"_a, "tensors"_a, "metadata"_a = py::none(),
           "max_shard_bytes"_a = py::none(),
           "Writes named arrays, and metadata of strings, to a safetensors file.\n\n"
           "Beyond `max_shard_bytes` they go to numbered shards and an index. No file takes the\n"
           "place of an older one until all are complete.");
}

}  // namespace abele::python
