#include "frontend/optim/tally.h"

#include "abele/ops.h"

namespace abele::optim::detail {

Tally Tally::of(Figures figures, double samples, const nn::detail::Call& call) {
  const auto given = figures.extract("batch_weight");
  call.require(!given || given.mapped().nelms() == 1, "batch_weight must have one element");
  const Tensor weight =
      given ? ops::cast(given.mapped(), float32).reshape({}).detach() : constant(samples);
  std::vector<std::string> names;
  std::vector<Tensor> sums;
  for (const auto& [name, figure] : figures) {
    call.require(figure.nelms() > 0, "the figure '", name, "' is empty");
    const Tensor weighted = ops::mean(ops::cast(figure.detach(), float32)) * weight;
    names.push_back(name);
    // The mean of nothing is NaN.
    sums.push_back(given ? ops::where(weight > 0, weighted, constant(0.0)) : weighted);
  }
  sums.push_back(weight);
  return {names, ops::stack(sums), !given.empty()};
}

Tensor summed(const Tensor& t) {
  return t.ir().replication_factor() > 1 ? ops::collectives::replicated_all_reduce(t) : t;
}

}  // namespace abele::optim::detail
