#pragma once

#include "abele/export.h"
#include "abele/nn/module.h"
#include "abele/session_base.h"

namespace abele::nn {

/// Gives each Linear and Embedding whose path matches a frozen `weight` of a float8 dtype, and the
/// state `weight_scale`: for each row, the factor with which its largest element fills the range.
ABELE_API void quantise(const Module& model, const Patterns& targets = {"*"},
                        DType dtype = float8_e4m3fn, const SessionOptions& session = {},
                        Location where = {});

}  // namespace abele::nn
