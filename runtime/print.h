#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "abele/export.h"
#include "abele/host_array.h"

namespace abele::format {
class PrintStyle;
}  // namespace abele::format

namespace abele::runtime {

/// format/executable.proto says what the fields mean.
struct PrintStyle {
  enum class FloatFormat : std::uint8_t { automatic, fixed, scientific, none };

  std::int64_t summarise_threshold;
  std::int64_t edge_items;
  std::int64_t max_line_width;
  int digits;
  FloatFormat float_format;
  std::string separator;
  std::string open_bracket;
  std::string close_bracket;
};

/// Numbers that are out of range become the nearest that is not.
PrintStyle decode_print_style(const format::PrintStyle& message);
/// The same for a serialised message.
ABELE_API PrintStyle parse_print_style(std::string_view bytes);

/// The title and the bracketed elements, with a newline at the end.
ABELE_API std::string format_tensor(std::string_view title, const HostView& tensor,
                                    const PrintStyle& style);
/// Writes that to file descriptor 2, in one piece.
ABELE_API void print(std::string_view title, const HostView& tensor, const PrintStyle& style);

}  // namespace abele::runtime
