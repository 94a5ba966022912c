#pragma once

#include "passes/codegen/lanes.h"

namespace abele::passes::codegen {

/// The op `convert`, between the registers of two tensor element types. It calls no library.
Lanes emit_convert(Lanes x, mlir::Type from, mlir::Type to);

}  // namespace abele::passes::codegen
