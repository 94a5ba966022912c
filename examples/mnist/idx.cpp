#include "idx.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstddef>
#include <iomanip>
#include <memory>
#include <span>
#include <sstream>
#include <system_error>

#include <zlib.h>

namespace mnist {
namespace {

/// The magic number of an array of unsigned bytes, before its rank is added.
constexpr std::uint32_t kByteArrayMagic = 0x800;
constexpr std::size_t kChunkBytes = 1 << 20;

/// Reads a file, and inflates it if it begins like gzip data.
class Reader {
 public:
  explicit Reader(const std::filesystem::path& path)
      : path_(path), file_(gzopen(path.c_str(), "rb"), gzclose) {
    if (!file_) throw FileError(path_, std::generic_category().message(errno));
  }

  /// Fills `buffer` as far as the file goes, and returns how far that is.
  std::size_t read(std::span<std::uint8_t> buffer) {
    const std::size_t count = gzfread(buffer.data(), 1, buffer.size(), file_.get());
    int status = Z_OK;
    gzerror(file_.get(), &status);
    switch (status) {
      case Z_OK: return count;
      case Z_ERRNO: throw FileError(path_, std::generic_category().message(errno));
      case Z_BUF_ERROR: throw FileError(path_, "the gzip data is cut short");
      default: throw FileError(path_, "the gzip data is corrupt");
    }
  }

  /// The next big-endian word of the header.
  std::uint32_t read_word() {
    std::array<std::uint8_t, 4> bytes{};
    if (read(bytes) < bytes.size()) {
      throw FileError(path_, gztell(file_.get()) == 0 ? "the file is empty"
                                                      : "the file is cut short in its header");
    }
    std::uint32_t word = 0;
    for (const std::uint8_t byte : bytes) word = (word << 8) | byte;
    return word;
  }

  /// All that is left, which must be `expected` bytes. The header may lie about that, so memory
  /// grows only as data arrives.
  std::vector<std::uint8_t> read_rest(std::uint64_t expected) {
    std::vector<std::uint8_t> data;
    std::vector<std::uint8_t> chunk(kChunkBytes);
    std::uint64_t found = 0;
    while (const std::size_t count = read(chunk)) {
      found += count;
      if (found <= expected) data.insert(data.end(), chunk.data(), chunk.data() + count);
    }
    if (found != expected) {
      throw FileError(path_, std::string("the file is ") +
                                 (found < expected ? "cut short" : "too long") + ": it holds " +
                                 std::to_string(found) + " bytes of data, its header promises " +
                                 std::to_string(expected));
    }
    return data;
  }

 private:
  std::filesystem::path path_;
  std::unique_ptr<gzFile_s, decltype(&gzclose)> file_;
};

std::string format_magic(std::uint32_t magic) {
  std::ostringstream text;
  text << "0x" << std::hex << std::setfill('0') << std::setw(8) << magic;
  return text.str();
}

std::string format_shape(const std::vector<std::uint32_t>& shape) {
  std::string text;
  for (const std::uint32_t size : shape) text += (text.empty() ? "" : "x") + std::to_string(size);
  return text;
}

}  // namespace

std::vector<std::uint8_t> read_idx(const std::filesystem::path& path,
                                   const std::vector<std::uint32_t>& item_shape) {
  Reader reader(path);
  const auto expected_magic = static_cast<std::uint32_t>(kByteArrayMagic + 1 + item_shape.size());
  if (const std::uint32_t magic = reader.read_word(); magic != expected_magic) {
    throw FileError(path, "the magic number is " + format_magic(magic) + ", not " +
                              format_magic(expected_magic));
  }

  std::uint64_t byte_count = reader.read_word();
  std::vector<std::uint32_t> shape(item_shape.size());
  std::ranges::generate(shape, [&] { return reader.read_word(); });
  if (shape != item_shape) {
    throw FileError(path,
                    "its items are " + format_shape(shape) + ", not " + format_shape(item_shape));
  }
  for (const std::uint32_t size : shape) byte_count *= size;
  return reader.read_rest(byte_count);
}

}  // namespace mnist
