#include "check.h"

#include <algorithm>
#include <cstdlib>
#include <iostream>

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

}  // namespace guide
