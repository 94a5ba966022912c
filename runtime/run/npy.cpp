#include "runtime/run/npy.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "runtime/fail.h"

namespace abele::runner {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "\x93NUMPY";
/// NumPy's own limit.
constexpr std::size_t kMaxRank = 64;
/// NumPy pads the header to a multiple of this.
constexpr std::size_t kAlignment = 64;

bool is_raw(DType dtype) { return dtype == bfloat16 || is_float8(dtype); }

/// Such as "f4", without the byte order.
std::string type_code(DType dtype) {
  if (dtype == bool_) return "b1";
  if (is_raw(dtype)) return join('V', size_of(dtype));
  if (is_floating_point(dtype)) return join('f', size_of(dtype));
  return join(is_signed(dtype) ? 'i' : 'u', size_of(dtype));
}

/// As a Python literal, and as `np.save` writes it, which tells the kinds of float8 apart.
std::string description_of(DType dtype) {
  // In NumPy, PopXL's kinds are records of one byte.
  if (dtype == float8_143 || dtype == float8_152) return join("[('", name_of(dtype), "', '|u1')]");
  if (dtype == float8_e4m3fn) return "'<V1'";
  // NumPy cannot read the '<f1' that it writes for float8_e5m2, so that goes as plain bytes.
  return join("'", size_of(dtype) == 1 || is_raw(dtype) ? '|' : '<', type_code(dtype), "'");
}

struct Header {
  std::string_view description;
  bool is_fortran_order;
  Shape shape;
};

/// Reads the Python literal `{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }`.
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  Header parse() && {
    std::optional<std::string_view> description;
    std::optional<bool> is_fortran_order;
    std::optional<Shape> shape;
    parse_list("{", "}", [&] {
      const std::string_view key = parse_string();
      expect(":");
      if (key == "descr") {
        description = accept("[") ? parse_record() : parse_string();
      } else if (key == "fortran_order") {
        is_fortran_order = parse_bool();
      } else {
        require(key == "shape");
        shape = parse_shape();
      }
    });
    if (!description || !is_fortran_order || !shape) refuse();
    skip_spaces();
    require(rest_.empty());
    return {*description, *is_fortran_order, std::move(*shape)};
  }

 private:
  [[noreturn]] static void refuse() { fail<ValueError>("its header cannot be parsed"); }

  static void require(bool condition) {
    if (!condition) refuse();
  }

  void skip_spaces() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
  }

  bool accept(std::string_view token) {
    skip_spaces();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) { require(accept(token)); }

  void parse_list(std::string_view open, std::string_view close, const auto& parse_item) {
    expect(open);
    while (!accept(close)) {
      parse_item();
      if (!accept(",")) return expect(close);
    }
  }

  std::string_view parse_string() {
    const char quote = accept("'") ? '\'' : '"';
    if (quote == '"') expect("\"");
    const std::size_t end = rest_.find(quote);
    require(end != std::string_view::npos);
    return std::exchange(rest_, rest_.substr(end + 1)).substr(0, end);
  }

  /// The rest of `[('float8_143', '|u1')]`. Gives the name of the field.
  std::string_view parse_record() {
    for (const DType dtype : {float8_143, float8_152}) {
      if (accept(std::string_view(description_of(dtype)).substr(1))) return name_of(dtype);
    }
    fail<ValueError>("its elements are records, and not numbers");
  }

  bool parse_bool() {
    if (accept("True")) return true;
    expect("False");
    return false;
  }

  Shape parse_shape() {
    Shape shape;
    parse_list("(", ")", [&] {
      if (shape.size() == kMaxRank) fail<ValueError>("it has more than ", kMaxRank, " axes");
      const auto [end, error] =
          std::from_chars(rest_.data(), rest_.data() + rest_.size(), shape.emplace_back());
      require(error == std::errc() && shape.back() >= 0);
      rest_.remove_prefix(end - rest_.data());
      // Python 2 marked long integers so.
      accept("L");
    });
    return shape;
  }

  std::string_view rest_;
};

std::string_view take(std::string_view& rest, std::size_t bytes) {
  if (bytes > rest.size()) fail<ValueError>("it is cut short inside its header");
  return std::exchange(rest, rest.substr(bytes)).substr(0, bytes);
}

/// Leaves the elements in `rest`.
Header take_header(std::string_view& rest) {
  if (rest.starts_with("PK")) fail<ValueError>("it is an archive; unzip gives its .npy files");
  if (rest.empty()) fail<ValueError>("it is empty");
  if (take(rest, kMagic.size()) != kMagic) fail<ValueError>("it does not begin as one does");
  const std::string_view version = take(rest, 2);
  const int major = static_cast<unsigned char>(version[0]);
  const int minor = static_cast<unsigned char>(version[1]);
  if (major < 1 || major > 3 || minor != 0) {
    fail<ValueError>("it has version ", major, ".", minor, ", and only 1.0 to 3.0 are known");
  }
  const std::string_view length_field = take(rest, major == 1 ? 2 : 4);
  std::uint32_t length = 0;
  std::memcpy(&length, length_field.data(), length_field.size());
  return HeaderParser(take(rest, length)).parse();
}

DType dtype_for(std::string_view description, std::optional<DType> expected) {
  std::string_view code = description;
  if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
  if (description == "<V1" && expected == float8_e4m3fn) return float8_e4m3fn;
  if ((code == "f1" || description == "|V1") && expected == float8_e5m2) return float8_e5m2;
  if (code == "V2" && expected == bfloat16) return bfloat16;
  for (const DType dtype : all_dtypes()) {
    if (is_raw(dtype) ? name_of(dtype) == code : type_code(dtype) == code) return dtype;
  }
  if (code == "O") fail<ValueError>("its elements are Python objects, and not numbers");
  fail<ValueError>("its elements are of the type '",
                   absl::CHexEscape(std::string(description.substr(0, 32))), "', which ",
                   expected ? join("cannot stand for ", name_of(*expected)) : "is unknown");
}

Strides column_major_strides(DType dtype, const Shape& shape) {
  Strides strides;
  auto stride = static_cast<std::int64_t>(size_of(dtype));
  for (const std::int64_t size : shape) strides.push_back(std::exchange(stride, stride * size));
  return strides;
}

void reverse_each_element(HostArray& array) {
  const std::span bytes(static_cast<std::byte*>(array.data()), array.byte_size());
  const std::size_t width = size_of(array.dtype());
  for (std::size_t i = 0; i < bytes.size(); i += width)
    std::ranges::reverse(bytes.subspan(i, width));
}

}  // namespace

HostArray parse_npy(std::span<const std::byte> contents, std::optional<DType> expected) {
  std::string_view rest(reinterpret_cast<const char*>(contents.data()), contents.size());
  const auto [description, is_fortran_order, shape] = take_header(rest);
  const DType dtype = dtype_for(description, expected);
  const std::int64_t count = element_count(shape);
  if (rest.size() % size_of(dtype) != 0 ||
      std::cmp_not_equal(rest.size() / size_of(dtype), count)) {
    const bool is_short = std::cmp_less(rest.size() / size_of(dtype), count);
    fail<ValueError>("its ", rest.size(), " bytes of data are too ", is_short ? "few" : "many",
                     " for ", to_string(dtype, shape));
  }
  const bool is_strided = is_fortran_order && count != 0;
  HostArray array(HostView(rest.data(), dtype, shape,
                           is_strided ? column_major_strides(dtype, shape) : Strides()));
  if (description.starts_with('>')) reverse_each_element(array);
  return array;
}

std::string npy_header(DType dtype, const Shape& shape) {
  std::string text =
      join("{'descr': ", description_of(dtype), ", 'fortran_order': False, 'shape': (",
           absl::StrJoin(shape, ", "), shape.size() == 1 ? "," : "", "), }");
  // Before the text stand two bytes of version and two of length, and after it a newline.
  const std::size_t unpadded = kMagic.size() + 4 + text.size() + 1;
  text.append((kAlignment - unpadded % kAlignment) % kAlignment, ' ') += '\n';
  return join(kMagic, '\1', '\0', static_cast<char>(text.size() % 256),
              static_cast<char>(text.size() / 256), text);
}

}  // namespace abele::runner
