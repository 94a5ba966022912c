// Any bytes are refused as damaged or too large, or else describe arrays that fit their variables.

#include <cstdint>
#include <cstdlib>
#include <span>
#include <string>
#include <utility>

#include "abele/error.h"
#include "runtime/files/safetensors.h"
#include "runtime/session/export_format.h"

namespace abele::detail {
namespace {

/// Otherwise the checksum would stop nearly every input before the decoder saw it.
void repair_checksum(TensorFile& file) {
  const auto program = file.tensors.find(kProgramTensor);
  if (program == file.tensors.end()) return;
  file.metadata[std::string(kChecksumKey)] =
      file_checksum(file.metadata[std::string(kReleaseKey)], program->second);
}

void check(const Manifest& manifest, std::size_t file_bytes) {
  for (const Manifest::Data& data : manifest.data) {
    if (!data.residence || data.initial.byte_size() > file_bytes) std::abort();
    const runtime::Residence& residence = *data.residence;
    const auto& home = manifest.signature.variables.at(residence.variable);
    const std::int64_t shards = residence.distribution->shard_sets.group_size();
    if (residence.entry >= home.entries() || residence.value_bytes / shards > home.entry_bytes())
      std::abort();
  }
}

}  // namespace
}  // namespace abele::detail

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name for it
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace abele;
  try {
    TensorFile file = runtime::parse_safetensors(std::as_bytes(std::span(data, size)));
    detail::repair_checksum(file);
    detail::check(detail::decode_export(std::move(file)).manifest, size);
  } catch (const ValueError&) {
    return 0;
  } catch (const MemoryError&) {
    return 0;
  }
  return 0;
}
