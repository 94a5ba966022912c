#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "abele/error.h"
#include "abele/location.h"
#include "llvm/Support/FormatVariadic.h"

namespace abele::detail {

/// A call that the user made, on which errors are blamed.
struct Blame {
  std::string_view function;
  Location where;

  /// Throws "<function>: <reason> (<file>:<line>)".
  template <typename Exception, typename... Args>
  [[noreturn]] void fail(const char* reason, Args&&... args) const {
    std::string message = llvm::formatv("{0}: ", function);
    message += llvm::formatv(reason, std::forward<Args>(args)...);
    if (!where.file.empty()) message += llvm::formatv(" ({0}:{1})", where.file, where.line);
    throw Exception(message);
  }
};

}  // namespace abele::detail
