#pragma once

#include <string>
#include <string_view>

#include "abele/train/checkpoint.h"

namespace abele::train::detail {

/// Expands each "{key:spec}" to "key=" and the value in Python's notation, or without
/// `inserts_keys` to the value alone. Throws ValueError if `pattern` is malformed.
std::string expand_name(std::string_view pattern, const Progress& progress, bool inserts_keys);

}  // namespace abele::train::detail
