#pragma once

#include "autodiff/differentiate.h"
#include "autodiff/reverse_sweep.h"
#include "ir/functionalise.h"

namespace abele::autodiff {

/// Copies the live part of `backward` into a graph of its own, which `editor` adopts. The forward
/// values that it uses become its inputs, and the graph as built is made to supply them.
GradientGraph extract(const Request& request, const ir::FunctionalGraph& forward,
                      const Backward& backward, ir::WriteAnalysis& writes, Editor& editor);

}  // namespace abele::autodiff
