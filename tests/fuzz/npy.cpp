// Any bytes are refused with a ValueError, or else survive being written and read again.

#include "runtime/run/npy.h"

#include <cstdint>
#include <cstdlib>
#include <string>
#include <string_view>

#include "abele/error.h"

namespace abele::runner {
namespace {

std::string_view elements_of(const HostArray& array) {
  return {static_cast<const char*>(array.data()), array.byte_size()};
}

void check(std::string_view contents, DType expected) {
  std::optional<HostArray> array;
  try {
    array = parse_npy(std::as_bytes(std::span(contents)), expected);
  } catch (const ValueError&) {
    return;
  }
  if (array->byte_size() > contents.size()) std::abort();
  const std::string written =
      npy_header(array->dtype(), array->shape()).append(elements_of(*array));
  const HostArray again = parse_npy(std::as_bytes(std::span(written)), expected);
  if (again.dtype() != array->dtype() || again.shape() != array->shape() ||
      elements_of(again) != elements_of(*array))
    std::abort();
}

}  // namespace
}  // namespace abele::runner

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name for it
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  const abele::DType expected = abele::all_dtypes()[size % abele::all_dtypes().size()];
  abele::runner::check(input, expected);

  // Few changes leave the length right, so the input also counts as a header, a newline and data.
  const std::size_t length = input.find('\n') + 1;
  std::string file = "\x93NUMPY\1";
  file += {'\0', static_cast<char>(length % 256), static_cast<char>(length / 256)};
  abele::runner::check(file.append(input), expected);
  return 0;
}
