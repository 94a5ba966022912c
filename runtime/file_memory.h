#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

namespace abele::runtime {

/// Maps a new file of at least `bytes` zeros in `folder`. The file has no name, so it goes with the
/// mapping, which the caller must `munmap`. Throws MemoryError if the disk has no room for it, and
/// RuntimeError if it cannot be made.
std::span<std::byte> map_temporary_file(std::int64_t bytes, const std::string& folder);

}  // namespace abele::runtime
