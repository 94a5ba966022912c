#pragma once

#include <cstddef>
#include <filesystem>
#include <span>

#include "abele/export.h"

namespace abele::runtime {

/// A file's bytes, for reading. They stay as they were if another file is renamed over it.
class ABELE_API MappedFile {
 public:
  /// Throws RuntimeError, with the path and the reason.
  explicit MappedFile(const std::filesystem::path& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::span<const std::byte> bytes() const { return bytes_; }

 private:
  std::span<std::byte> bytes_;
};

}  // namespace abele::runtime
