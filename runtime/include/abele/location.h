#pragma once

#include <cstdint>
#include <source_location>
#include <string>
#include <string_view>
#include <utility>

#include "abele/export.h"

namespace abele {

/// A line of the user's program. Written as a default argument, `Location where = {}` is the line
/// of the call. It borrows the file's name, so it must not be kept.
struct Location {
  std::string_view file;
  std::uint32_t line;

  Location(std::source_location here = std::source_location::current())
      : file(here.file_name()), line(here.line()) {}
  Location(std::string_view file, std::uint32_t line) : file(file), line(line) {}
};

/// An argument that notes the line of the call, for operators and variadic functions, which can
/// have no default argument.
template <typename T>
struct Located {
  T value;
  Location where;

  Located(T value, Location where = {}) : value(std::move(value)), where(where) {}
};

namespace detail {

/// `message`, followed by the user's line unless it ends with one already.
ABELE_API std::string with_location(std::string_view message, Location where);

}  // namespace detail
}  // namespace abele
