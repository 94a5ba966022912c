#include "runtime/session/export_format.h"

#include <zlib.h>

#include "absl/strings/str_format.h"

namespace abele::detail {

std::uint32_t checksum_of(std::span<const std::byte> bytes, std::uint32_t so_far) {
  // Given a null pointer, zlib would start again.
  if (bytes.empty()) return so_far;
  return crc32_z(so_far, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

std::uint32_t checksum_of(const HostView& array, std::uint32_t so_far) {
  return checksum_of(std::span(static_cast<const std::byte*>(array.data()), array.byte_size()),
                     so_far);
}

std::string file_checksum(std::string_view release, const HostView& program) {
  return absl::StrFormat("%08x",
                         checksum_of(program, checksum_of(std::as_bytes(std::span(release)))));
}

}  // namespace abele::detail
