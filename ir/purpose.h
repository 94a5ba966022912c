#pragma once

#include "llvm/ADT/StringRef.h"

namespace abele::ir {

/// On a `collective` that the user did not write: what it is for. Those that meet must agree on it,
/// and errors show it.
inline constexpr llvm::StringLiteral kPurposeAttr = "abele.purpose";

}  // namespace abele::ir
