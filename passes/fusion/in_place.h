#pragma once

#include "ir/ops.h"

namespace abele::passes {

/// Whether the kernel is still right when result `output` takes the memory of input `input`: they
/// have one size, and each element is read only on the way to the element that replaces it.
bool may_overwrite(ir::FusionOp fusion, unsigned input, unsigned output);

/// The input whose memory result 0 must take, because the kernel writes only part of it.
std::optional<unsigned> destination_of(ir::FusionOp fusion);

}  // namespace abele::passes
