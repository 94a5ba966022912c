#pragma once

#include "llvm/ADT/StringRef.h"

namespace abele::ir {

/// On a graph that recomputes values to save memory. Inlined, its ops would merge with the
/// originals, whose results would then be kept after all.
inline constexpr llvm::StringLiteral kOutOfLineAttr = "abele.out_of_line";

}  // namespace abele::ir
