#pragma once

#include "llvm/ADT/StringRef.h"

namespace abele::ir {

/// On a graph that is never inlined. Either its code is loaded apart, or it recomputes values to
/// save memory: its ops would merge with the originals, whose results would then be kept after all.
inline constexpr llvm::StringLiteral kOutOfLineAttr = "abele.out_of_line";

}  // namespace abele::ir
