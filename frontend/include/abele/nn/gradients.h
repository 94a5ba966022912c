#pragma once

#include <functional>
#include <vector>

#include "abele/export.h"
#include "abele/nn/parameter.h"

namespace abele::nn {

struct Differentiated {
  std::vector<Tensor> results;
  /// Of the first result, for each parameter.
  std::vector<Tensor> gradients;
  /// The state that the function assigned.
  std::vector<Parameter> assigned;
};

/// As `abele::value_and_grad`, for parameters that `fn` reaches through its modules.
ABELE_API Differentiated value_and_grad(const std::function<std::vector<Tensor>()>& fn,
                                        const std::vector<Parameter>& parameters,
                                        Location where = {});

}  // namespace abele::nn
