#pragma once

#include <string>
#include <vector>

#include "abele/optim/objective.h"
#include "frontend/nn/checks.h"

namespace abele::optim::detail {

/// An objective's figures in a form that can be added up over batches and replicas.
struct Tally {
  /// Throws ValueError if the mean of a figure makes no sense.
  static Tally of(Figures figures, double samples, const nn::detail::Call& call);

  std::vector<std::string> names;
  /// A float32 vector: each figure's mean times the weight, and then the weight.
  Tensor sums;
  /// Whether the objective gave the weight.
  bool is_weighted;
};

/// The sum over all replicas.
Tensor summed(const Tensor& t);

}  // namespace abele::optim::detail
