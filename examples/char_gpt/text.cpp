#include "text.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <fstream>
#include <iterator>
#include <set>
#include <stdexcept>
#include <system_error>

namespace char_gpt {
namespace {

constexpr std::int32_t kByteOrderMark = 0xFEFF;
/// The first code point that takes 2, 3 and 4 bytes.
constexpr std::array kFirstOfLength{0x80, 0x800, 0x10000};
constexpr int kBitsInTrailer = 6;
constexpr int kTrailerMask = 0x3F;

}  // namespace

std::string encode(std::int32_t character) {
  if (character < kFirstOfLength[0]) return {static_cast<char>(std::abs(character))};
  const auto trailers =
      std::ranges::upper_bound(kFirstOfLength, character) - kFirstOfLength.begin();
  std::string bytes;
  for (int i = 0; i < trailers; ++i, character >>= kBitsInTrailer) {
    bytes.insert(0, 1, static_cast<char>(0x80 | (character & kTrailerMask)));
  }
  return static_cast<char>((0xFF80 >> trailers) | character) + bytes;
}

Characters decode(std::string_view bytes) {
  Characters text;
  while (!bytes.empty()) {
    const auto first = static_cast<unsigned char>(bytes.front());
    const int ones = std::countl_one(first);
    const std::string_view sequence = bytes.substr(0, std::clamp(ones, 1, 4));
    std::int32_t character = first & (0x7F >> ones);
    for (const char trailer : sequence.substr(1))
      character = (character << kBitsInTrailer) | (trailer & kTrailerMask);
    // Only what is well formed comes back the same.
    const bool is_whole = encode(character) == sequence;
    text.push_back(is_whole ? character : -first);
    bytes.remove_prefix(is_whole ? sequence.size() : 1);
  }
  return text;
}

Characters read_text(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file || std::filesystem::is_directory(path)) {
    throw std::system_error(file ? EISDIR : errno, std::generic_category(),
                            "cannot read " + path.string());
  }
  Characters text = decode(std::string(std::istreambuf_iterator<char>(file), {}));
  if (!text.empty() && text.front() == kByteOrderMark) text.erase(text.begin());
  return text;
}

Characters alphabet_of(const Characters& text) {
  const std::set<std::int32_t> distinct(text.begin(), text.end());
  return {distinct.begin(), distinct.end()};
}

Tokens tokens_of(const Characters& text, const Characters& alphabet, const std::string& source) {
  Tokens tokens;
  tokens.reserve(text.size());
  for (const std::int32_t character : text) {
    const auto found = std::ranges::lower_bound(alphabet, character);
    if (found == alphabet.end() || *found != character) {
      throw std::runtime_error(source + " has '" + encode(character) +
                               "', which the model's first text had not");
    }
    tokens.push_back(static_cast<std::int32_t>(found - alphabet.begin()));
  }
  return tokens;
}

}  // namespace char_gpt
