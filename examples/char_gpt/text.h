#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace char_gpt {

/// Code points. A byte that is not UTF-8 stands for itself, as its negative, so any file will do.
using Characters = std::vector<std::int32_t>;
/// Positions in an alphabet, which is sorted.
using Tokens = std::vector<std::int32_t>;

Characters decode(std::string_view bytes);
std::string encode(std::int32_t character);

/// Without its byte order mark. Throws std::runtime_error if it cannot be read.
Characters read_text(const std::filesystem::path& path);

Characters alphabet_of(const Characters& text);
/// Throws std::runtime_error for a character that the alphabet lacks. `source` has the text.
Tokens tokens_of(const Characters& text, const Characters& alphabet, const std::string& source);

}  // namespace char_gpt
