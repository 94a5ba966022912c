#include "runtime/print.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstddef>
#include <cstdio>
#include <limits>
#include <optional>
#include <vector>

#include "runtime/fail.h"
#include "runtime/format/executable.pb.h"

namespace abele::runtime {
namespace {

using FloatFormat = PrintStyle::FloatFormat;
using Words = std::vector<std::string>;

/// With this many, any double in any notation fits the buffer of `spell`.
constexpr int kMaxDigits = 100;
/// In automatic format, a smaller magnitude calls for an exponent, as it does in NumPy.
constexpr double kMinFixed = 1e-4;
constexpr std::string_view kEllipsis = "...";

template <typename... Arguments>
std::string spell(Arguments... arguments) {
  std::array<char, 512> text{};
  return {text.data(), std::to_chars(text.begin(), text.end(), arguments...).ptr};
}

struct Notation {
  std::chars_format format;
  int precision;
};

/// One notation for all the numbers, so that their points line up.
Notation choose_notation(const std::vector<double>& numbers, const PrintStyle& style) {
  if (style.float_format == FloatFormat::none) return {std::chars_format::general, style.digits};
  double least = std::numeric_limits<double>::infinity();
  double greatest = 1;
  for (const double number : numbers) {
    if (!std::isfinite(number) || number == 0) continue;
    least = std::min(least, std::abs(number));
    greatest = std::max(greatest, std::abs(number));
  }
  const int decimals = style.digits - 1 - static_cast<int>(std::log10(greatest));
  const bool suits_fixed = decimals >= 0 && least >= kMinFixed;
  if (style.float_format == FloatFormat::fixed ||
      (style.float_format == FloatFormat::automatic && suits_fixed)) {
    return {std::chars_format::fixed, std::max(decimals, 0)};
  }
  return {std::chars_format::scientific, style.digits - 1};
}

class Printer {
 public:
  Printer(const HostView& tensor, const PrintStyle& style)
      : tensor_(tensor),
        style_(style),
        is_summary_(style.summarise_threshold != 0 && tensor.size() > style.summarise_threshold) {}

  std::string format(std::string_view title) && {
    text_ = std::string(title) + ": ";
    if (tensor_.size() == 0) return text_ + style_.open_bracket + style_.close_bracket + '\n';
    collect(0, static_cast<const std::byte*>(tensor_.data()));
    words_ = spell_elements();
    if (style_.digits != 0) align();
    if (tensor_.shape().empty()) {
      text_ += style_.open_bracket + words_.front() + style_.close_bracket;
    } else {
      write_axis(0);
    }
    return text_ + '\n';
  }

 private:
  /// The indices that are shown along `axis`, with a blank for the stretch that is left out.
  std::vector<std::optional<std::int64_t>> shown(std::size_t axis) const {
    const std::int64_t size = tensor_.shape()[axis];
    const std::int64_t edge = style_.edge_items;
    const bool has_gap = is_summary_ && size - edge > edge;
    std::vector<std::optional<std::int64_t>> indices;
    indices.reserve(has_gap ? 2 * edge + 1 : size);
    for (std::int64_t i = 0; i < (has_gap ? edge : size); ++i) indices.emplace_back(i);
    if (has_gap) {
      indices.emplace_back();
      for (std::int64_t i = size - edge; i < size; ++i) indices.emplace_back(i);
    }
    return indices;
  }

  void collect(std::size_t axis, const std::byte* start) {
    if (axis == tensor_.shape().size()) {
      elements_.push_back(start);
      return;
    }
    for (const std::optional<std::int64_t> index : shown(axis)) {
      if (index) collect(axis + 1, start + *index * tensor_.strides()[axis]);
    }
  }

  template <Element T>
  T read(const std::byte* element) const {
    T value{};
    copy(HostView(element, tensor_.dtype(), {}), MutableHostView(&value, {}));
    return value;
  }

  Words spell_elements() const {
    const DType dtype = tensor_.dtype();
    if (is_floating_point(dtype)) return spell_floats();
    Words words(elements_.size());
    std::ranges::transform(elements_, words.begin(), [&](const std::byte* element) -> std::string {
      // A file may hold any byte for true, which a C++ bool must not.
      if (dtype == bool_) return *element != std::byte{0} ? "true" : "false";
      return is_signed(dtype) ? spell(read<std::int64_t>(element))
                              : spell(read<std::uint64_t>(element));
    });
    return words;
  }

  Words spell_floats() const {
    std::vector<double> numbers(elements_.size());
    std::ranges::transform(elements_, numbers.begin(),
                           [&](const std::byte* element) { return read<double>(element); });
    const Notation notation = choose_notation(numbers, style_);
    Words words(numbers.size());
    std::ranges::transform(numbers, words.begin(), [&](double number) -> std::string {
      if (std::isnan(number)) return "nan";
      if (style_.digits != 0) return spell(number, notation.format, notation.precision);
      return tensor_.dtype() == float64 ? spell(number) : spell(static_cast<float>(number));
    });
    return words;
  }

  void align() {
    std::size_t width = 0;
    for (const std::string& word : words_) width = std::max(width, word.size());
    for (std::string& word : words_) word.insert(0, width - word.size(), ' ');
  }

  /// Each row has a line to itself, and so has each bracket around several rows.
  void write_axis(std::size_t axis) {
    text_ += style_.open_bracket;
    const bool is_row = axis + 1 == tensor_.shape().size();
    bool is_first = true;
    for (const std::optional<std::int64_t> index : shown(axis)) {
      if (is_row) {
        const std::string_view word = index ? std::string_view(words_[next_word_++]) : kEllipsis;
        if (!is_first) separate(axis + 1, !has_room(word));
        text_ += word;
      } else {
        is_first ? start_line(axis + 1) : separate(axis + 1, /*breaks=*/true);
        index ? write_axis(axis + 1) : void(text_ += kEllipsis);
      }
      is_first = false;
    }
    if (!is_row) start_line(axis);
    text_ += style_.close_bracket;
  }

  /// With the separator before it, and the separator or bracket after it.
  bool has_room(std::string_view word) const {
    const auto width = static_cast<std::int64_t>(text_.size() - line_start_ + word.size() + 2);
    return style_.max_line_width == 0 || width <= style_.max_line_width;
  }

  void separate(std::size_t indent, bool breaks) {
    if (!breaks || style_.separator != " ") text_ += style_.separator;
    if (breaks) start_line(indent);
  }

  void start_line(std::size_t indent) {
    text_ += '\n';
    line_start_ = text_.size();
    text_.append(indent, ' ');
  }

  const HostView& tensor_;
  const PrintStyle& style_;
  bool is_summary_;
  /// Those that are shown, in order.
  std::vector<const std::byte*> elements_;
  Words words_;
  std::size_t next_word_ = 0;
  std::string text_;
  std::size_t line_start_ = 0;
};

}  // namespace

PrintStyle decode_print_style(const format::PrintStyle& message) {
  const auto count = [](std::int64_t number) { return std::max<std::int64_t>(number, 0); };
  const bool is_known = format::PrintStyle::FloatFormat_IsValid(message.float_format());
  return {
      .summarise_threshold = count(message.summarise_threshold()),
      .edge_items = count(message.edge_items()),
      .max_line_width = count(message.max_line_width()),
      .digits = static_cast<int>(std::clamp<std::int64_t>(message.digits(), 0, kMaxDigits)),
      .float_format =
          is_known ? static_cast<FloatFormat>(message.float_format()) : FloatFormat::automatic,
      .separator = message.separator(),
      .open_bracket = message.open_bracket(),
      .close_bracket = message.close_bracket(),
  };
}

PrintStyle parse_print_style(std::string_view bytes) {
  format::PrintStyle message;
  if (!message.ParseFromString(std::string(bytes))) {
    fail<InternalError>("print_tensor: the style cannot be parsed");
  }
  return decode_print_style(message);
}

std::string format_tensor(std::string_view title, const HostView& tensor, const PrintStyle& style) {
  return Printer(tensor, style).format(title);
}

void print(std::string_view title, const HostView& tensor, const PrintStyle& style) {
  const std::string text = format_tensor(title, tensor, style);
  // A closed or full stream is no reason to end a run.
  (void)std::fwrite(text.data(), 1, text.size(), stderr);
  (void)std::fflush(stderr);
}

}  // namespace abele::runtime
