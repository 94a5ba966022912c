#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "abele/dtype.h"
#include "abele/export.h"

namespace abele {

using Shape = std::vector<std::int64_t>;

/// The number of elements. Throws ValueError if a size is negative or the product overflows.
ABELE_API std::int64_t element_count(const Shape& shape);

/// For messages: "[8,784]".
ABELE_API std::string to_string(const Shape& shape);
/// For messages: "float32[8,784]".
ABELE_API std::string to_string(DType dtype, const Shape& shape);

}  // namespace abele
