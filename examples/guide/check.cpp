#include "check.h"

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <numeric>

namespace guide {

void check(std::string_view claim, bool holds) {
  if (holds) return;
  std::cerr << "check failed: " << claim << '\n';
  std::exit(EXIT_FAILURE);
}

void check(std::string_view name, const abele::HostView& actual, const abele::Shape& shape,
           const std::vector<double>& expected) {
  const abele::HostArray values(actual, abele::float64);
  std::cout << name << " =";
  for (const double value : values.span<double>()) std::cout << ' ' << value;
  std::cout << '\n';

  check(name, values.shape() == shape && std::ranges::equal(values.span<double>(), expected));
}

std::vector<double> count_from(double first, std::size_t count) {
  std::vector<double> values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

}  // namespace guide
