#pragma once

#include "abele/export.h"

namespace abele::passes {

/// All of abele-opt. It is apart from `main` so that the wheel can keep it in libabele.so, and
/// carry only one copy of MLIR and LLVM.
ABELE_API int opt_main(int argc, char** argv);

}  // namespace abele::passes
