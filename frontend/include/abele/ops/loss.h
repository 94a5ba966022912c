#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "abele/export.h"
#include "abele/location.h"
#include "abele/tensor.h"

namespace abele::ops {

ABELE_API Tensor softmax(const Tensor& t, std::int64_t axis = -1, Location where = {});
ABELE_API Tensor log_softmax(const Tensor& t, std::int64_t axis = -1, Location where = {});

// In each loss, classes lie along the last axis and `labels` are integers with the shape of the
// other axes. A label that is neither a class nor `ignore_index` makes the run throw IndexError.
// `reduction` is "mean" (over the labels that are not ignored), "sum" or "none".

struct CrossEntropyOptions {
  std::optional<std::int64_t> ignore_index;
  std::string reduction = "mean";
  /// The share of the target that is spread evenly over all classes.
  double label_smoothing = 0;
};

ABELE_API Tensor cross_entropy(const Tensor& logits, const Tensor& labels,
                               const CrossEntropyOptions& options = {}, Location where = {});

struct NllLossOptions {
  std::optional<std::int64_t> ignore_index;
  std::string reduction = "mean";
  /// The input holds logarithms. Otherwise it holds probabilities, which are floored at 1e-7,
  /// or in float16 at 6.104e-5.
  bool log_prob = false;
};

ABELE_API Tensor nll_loss(const Tensor& probs, const Tensor& labels,
                          const NllLossOptions& options = {}, Location where = {});

struct NllLossGradOptions {
  /// A number or a tensor of one element.
  Operand loss_grad = 1;
  std::optional<std::int64_t> ignore_index;
  std::string reduction = "mean";
};

/// The loss, and its gradient for the input of the softmax that gave `probs`.
ABELE_API std::pair<Tensor, Tensor> nll_loss_with_softmax_grad(
    const Tensor& probs, const Tensor& labels, const NllLossGradOptions& options = {},
    Location where = {});

}  // namespace abele::ops
