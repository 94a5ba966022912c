#include "abele/tensor_file.h"

#include "runtime/fail.h"
#include "runtime/files/safetensors.h"
#include "runtime/files/shards.h"

namespace abele {

const HostView& TensorFile::operator[](std::string_view name) const {
  const auto found = tensors.find(name);
  if (found == tensors.end()) fail<ValueError>("the file has no tensor '", name, "'");
  return found->second;
}

TensorFile load_tensors(const std::filesystem::path& path) {
  return explained("load_tensors: ", [&] {
    return runtime::read_tensors(runtime::model_file_at(path), "safetensors");
  });
}

TensorFile load_tensors(std::span<const std::byte> contents) {
  return explained("load_tensors: the data cannot be read as safetensors: ",
                   [&] { return runtime::parse_safetensors(contents); });
}

void save_tensors(const std::filesystem::path& path, const NamedViews& tensors,
                  const SaveTensorsOptions& options) {
  explained("save_tensors: ", [&] { runtime::write_tensors(path, tensors, options); });
}

}  // namespace abele
