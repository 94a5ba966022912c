#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "abele/error.h"
#include "abele/location.h"
#include "llvm/Support/FormatVariadic.h"

namespace abele::detail {

/// Whether this thread's current graph, if it has one, belongs to an Ir of popxl's.
bool building_for_popxl();
/// `LocationScope::blamed`.
Location blamed(Location where);

/// A call that the user made, on which errors are blamed.
struct Blame {
  std::string_view function;
  Location where;

  /// Throws "<function>: <reason> (<file>:<line>)".
  template <typename Exception, typename... Args>
  [[noreturn]] void fail(const char* reason, Args&&... args) const {
    std::string message = llvm::formatv("{0}: ", function);
    message += llvm::formatv(reason, std::forward<Args>(args)...);
    const auto [file, line] = blamed(where);
    if (!file.empty()) message += llvm::formatv(" ({0}:{1})", file, line);
    throw Exception(message);
  }

  /// As `fail`, for what PopXL leaves to its core library: under popxl it throws CoreError.
  template <typename Fallback, typename... Args>
  [[noreturn]] void reject(const char* reason, const Args&... args) const {
    if (building_for_popxl()) fail<CoreError>(reason, args...);
    fail<Fallback>(reason, args...);
  }
};

}  // namespace abele::detail
