#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include <abele/abele.h>

// How the guide's programs check their results. A failed check ends the program with status 1.
namespace guide {

void check(std::string_view claim, bool holds);

/// Prints `actual`, and compares it with `expected`.
void check(std::string_view name, const abele::HostView& actual, const abele::Shape& shape,
           const std::vector<double>& expected);

/// `first`, `first + 1` and so on.
std::vector<double> count_from(double first, std::size_t count);

}  // namespace guide
