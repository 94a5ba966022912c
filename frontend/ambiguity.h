#pragma once

#include "abele/ir.h"

namespace abele::detail {

/// Throws CoreError if, in any graph, PopXL's rules leave a write unordered against another use of
/// the same storage. Those rules know only data flow and `in_sequence`. It checks whatever the Ir's
/// options say.
void check_inplace_ambiguity(const Ir& ir);

}  // namespace abele::detail
