#pragma once

#include <cstdint>
#include <filesystem>
#include <stdexcept>
#include <string>
#include <vector>

namespace mnist {

/// Names a file and says what is wrong with it.
class FileError : public std::runtime_error {
 public:
  FileError(const std::filesystem::path& path, const std::string& cause)
      : std::runtime_error(path.string() + ": " + cause) {}
};

/// The bytes of an IDX file, gzipped or not, that holds any number of items of `item_shape`.
/// Throws FileError if it is anything else.
std::vector<std::uint8_t> read_idx(const std::filesystem::path& path,
                                   const std::vector<std::uint32_t>& item_shape);

}  // namespace mnist
