#pragma once

#include "ir/builder.h"

namespace abele::ir {

/// The density of the standard normal distribution, for float32 or float64.
Term normal_density(Term x);

/// Its distribution function. Unlike (1 + erf) / 2, it keeps its digits in the lower tail.
Term normal_distribution(Term x);

}  // namespace abele::ir
