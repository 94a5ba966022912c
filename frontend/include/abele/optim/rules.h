#pragma once

#include <utility>

#include "abele/export.h"
#include "abele/optim/optimizer.h"

// Each follows its namesake in PyTorch.
namespace abele::optim {

struct SgdOptions {
  double momentum = 0;
  bool nesterov = false;
};

/// Weight decay, by default 0, is added to the gradient.
class ABELE_API SGD : public Optimizer {
 public:
  explicit SGD(const nn::NamedParameters& parameters, const Options& options = {},
               const SgdOptions& sgd = {}, Location where = {});
};

struct AdamOptions {
  std::pair<double, double> betas = {0.9, 0.999};
  double eps = 1e-8;
};

/// Weight decay, by default 0.01, shrinks the weights directly.
class ABELE_API AdamW : public Optimizer {
 public:
  explicit AdamW(const nn::NamedParameters& parameters, const Options& options = {},
                 const AdamOptions& adam = {}, Location where = {});
};

// For an optimizer of your own to build on.
ABELE_API Rule sgd_rule(const SgdOptions& options = {}, Location where = {});
ABELE_API Rule adamw_rule(const AdamOptions& options = {}, Location where = {});

}  // namespace abele::optim
