#pragma once

#include <optional>
#include <string>

#include "abele/export.h"
#include "abele/optim/rules.h"

namespace abele::optim {

struct LoraProOptions {
  /// "sgd" steps along the adjusted gradients, and "efficient" gives them to AdamW. "full" runs
  /// Adam on the change of the merged weight, so its moments are as large as that, and takes no
  /// weight decay. Only "efficient" clips after adjusting.
  std::string form = "efficient";
  /// How a change is split between A and B: "zero", "sylvester", which stays nearest to their own
  /// gradients, or "symmetry". By default the first, and for "full" the second.
  std::optional<std::string> x_mode;
  /// Added to the diagonals of B'B and AA' before they are inverted.
  double delta = 1e-8;
  AdamOptions adam;
};

/// LoRA-Pro (Wang et al., ICLR 2025). It adjusts the gradients of each adapter's A and B, so that a
/// step moves the merged weight as nearly along that weight's own gradient as the rank allows. Any
/// other parameter that is not frozen gets AdamW in the efficient form, and otherwise SGD.
class ABELE_API LoraPro : public Optimizer {
 public:
  explicit LoraPro(const nn::Module& model, const Options& options = {},
                   const LoraProOptions& own = {}, Location where = {});
};

}  // namespace abele::optim
