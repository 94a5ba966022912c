#pragma once

#include <string>

namespace abele::passes {

/// Tells this build of the compiler from any other. It is made of the linker's hashes of Abele's,
/// MLIR's and LLVM's libraries as they are loaded, whatever has since replaced their files.
const std::string& compiler_build_id();

}  // namespace abele::passes
