#include "frontend/nn/stored_models.h"

#include <iomanip>

#include <zlib.h>

#include "runtime/fail.h"

namespace abele::nn::detail {

bool is_reserved(std::string_view name) {
  return name.starts_with(kOptimizerName) || name.starts_with("__abele__/");
}

std::string checksum_of(const TensorFile& file) {
  uLong sum = 0;
  const auto add = [&](const void* data, std::size_t bytes) {
    // Given a null pointer, zlib would start again.
    if (bytes != 0) sum = crc32_z(sum, static_cast<const Bytef*>(data), bytes);
  };
  const auto add_text = [&](const std::string& text) { add(text.c_str(), text.size() + 1); };
  for (const auto& [key, value] : file.metadata) {
    if (key == kChecksumKey) continue;
    add_text(key);
    add_text(value);
  }
  for (const auto& [name, view] : file.tensors) {
    add_text(name);
    add_text(to_string(view.dtype(), view.shape()));
    add(view.is_contiguous() ? view.data() : HostArray(view).data(), view.byte_size());
  }
  return join(std::hex, std::setw(8), std::setfill('0'), sum);
}

void verify_checksum(const TensorFile& file) {
  const auto stored = file.metadata.find(kChecksumKey);
  if (stored != file.metadata.end() && stored->second != checksum_of(file)) {
    fail<ValueError>("it is damaged: its contents do not match its checksum");
  }
}

}  // namespace abele::nn::detail
