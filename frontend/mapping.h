#pragma once

#include <functional>
#include <memory>

#include "abele/host_array.h"

namespace abele::detail {

/// The user's memory behind a mapped variable. It is row-major.
struct Mapping {
  HostView view;
  bool is_writable;
  std::shared_ptr<const void> owner;
  std::function<void()> flush;
};

}  // namespace abele::detail
