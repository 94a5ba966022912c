#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "abele/export.h"
#include "abele/nn/module.h"
#include "abele/session_base.h"

// Low-rank adapters. A Linear that has one gives x W' + bias + scale dropout(x) A' B'. As in PEFT,
// A is its "lora_A.weight", (r, inputs), and B its "lora_B.weight", (outputs, r).
namespace abele::nn {

struct LoraOptions {
  std::int64_t r = 8;
  /// By default 2 r.
  std::optional<double> alpha;
  double dropout = 0;
  /// The scale is alpha / sqrt(r), and not alpha / r.
  bool rslora = false;
  /// In training, forms W + scale B A for one product, and keeps only x for the gradient. It has no
  /// effect with dropout, or unless W is frozen and not quantised.
  bool quick = false;
};

struct Adapter {
  /// That of its Linear.
  std::string path;
  Parameter a;
  Parameter b;
  double scale;
};

/// Gives an adapter to each Linear whose path matches, and freezes all of `model` but its adapters.
/// B starts as zeros, so the results stay as they were.
ABELE_API void add_lora(const Module& model, const Patterns& targets,
                        const LoraOptions& options = {}, Location where = {});

ABELE_API std::vector<Adapter> adapters_in(const Module& model);

/// Adds scale B A to each W, in float32 and rounded once, and removes the adapters. Throws
/// ValueError if there is none, or if a W is tied or quantised.
ABELE_API void merge_lora(const Module& model, const SessionOptions& session = {},
                          Location where = {});

}  // namespace abele::nn
