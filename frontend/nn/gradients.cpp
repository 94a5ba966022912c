#include "abele/nn/gradients.h"

#include <utility>

#include "abele/function_transforms.h"
#include "frontend/nn/checks.h"
#include "frontend/nn/placement.h"

namespace abele::nn {

Differentiated value_and_grad(const std::function<std::vector<Tensor>()>& fn,
                              const std::vector<Parameter>& parameters, Location where) {
  std::vector<Tensor> masters;
  masters.reserve(parameters.size());
  for (const Parameter& parameter : parameters) masters.push_back(parameter.master(where));

  std::vector<Parameter> assigned;
  const auto of_masters = [&](const std::vector<Tensor>& inputs) {
    const detail::Substitution substitution(parameters, inputs);
    std::vector<Tensor> results = fn();
    detail::Call{"value_and_grad", where}.require(
        substitution.is_used() || parameters.empty(),
        "the function reads none of the parameters; it must call the model itself, and not return "
        "a tensor that was made before");
    assigned = substitution.assigned();
    return results;
  };
  auto [results, gradients] = abele::value_and_grad(of_masters, where)(masters);
  return {std::move(results), std::move(gradients), std::move(assigned)};
}

}  // namespace abele::nn
