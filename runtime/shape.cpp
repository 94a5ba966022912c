#include "abele/shape.h"

#include "absl/strings/str_join.h"
#include "runtime/fail.h"

namespace abele {

std::int64_t element_count(const Shape& shape) {
  // Empty axes are left out of the product, so that the strides of an empty array fit as well.
  std::int64_t count = 1;
  bool empty = false;
  for (const std::int64_t size : shape) {
    if (size < 0) fail<ValueError>("shape ", to_string(shape), " has a negative size");
    if (size == 0) {
      empty = true;
    } else if (__builtin_mul_overflow(count, size, &count)) {
      fail<ValueError>("shape ", to_string(shape), " has too many elements");
    }
  }
  return empty ? 0 : count;
}

std::string to_string(const Shape& shape) { return "[" + absl::StrJoin(shape, ",") + "]"; }

std::string to_string(DType dtype, const Shape& shape) {
  return std::string(name_of(dtype)) + to_string(shape);
}

}  // namespace abele
