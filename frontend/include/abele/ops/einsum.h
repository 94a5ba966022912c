#pragma once

#include <string_view>
#include <vector>

#include "abele/export.h"
#include "abele/location.h"
#include "abele/tensor.h"

namespace abele::ops {

/// A sum of products in NumPy's notation, such as "bij,bjk->bik". Operands are contracted in pairs,
/// from left to right.
ABELE_API Tensor einsum(std::string_view equation, const std::vector<Tensor>& operands,
                        Location where = {});

}  // namespace abele::ops
