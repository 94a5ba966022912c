#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "abele/host_array.h"

namespace abele::detail {

/// The user's memory behind a variable. It is row-major.
struct Mapping {
  /// Shared memory serves only until a Session has a value of its own.
  enum class Use : std::uint8_t { writable, read_only, shared };

  HostView view;
  Use use;
  std::shared_ptr<const void> owner;
  std::function<void()> flush;
};

}  // namespace abele::detail
