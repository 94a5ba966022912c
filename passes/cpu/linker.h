#pragma once

#include <shared_mutex>
#include <string>

#include "absl/status/statusor.h"
#include "llvm/ADT/ArrayRef.h"

namespace abele::passes::cpu {

/// Links ELF objects, in this process, into a shared object that imports nothing.
absl::StatusOr<std::string> link_shared_object(llvm::ArrayRef<std::string> objects);

/// Each link resets LLVM's global options, which the code generator reads. While this lock is held,
/// other threads may generate code but none links.
[[nodiscard]] std::shared_lock<std::shared_mutex> hold_off_linker();

}  // namespace abele::passes::cpu
