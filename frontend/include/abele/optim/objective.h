#pragma once

#include <functional>
#include <initializer_list>
#include <map>
#include <string>
#include <vector>

#include "abele/tensor.h"

namespace abele::optim {

/// What a model makes of a batch: a "loss", and any other figures. Of each, the mean counts.
///
/// Batches are averaged as though each had one item for every sample. If a batch's means are over
/// something else, such as its tokens, give their number as "batch_weight".
struct Figures : std::map<std::string, Tensor> {
  Figures() = default;
  Figures(const Tensor& loss) : map{{"loss", loss}} {}
  Figures(std::initializer_list<value_type> figures) : map(figures) {}
};

using Batch = std::vector<Tensor>;
using Objective = std::function<Figures(const Batch& batch)>;

}  // namespace abele::optim
