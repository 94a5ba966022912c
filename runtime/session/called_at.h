#pragma once

#include "abele/error.h"
#include "abele/location.h"

namespace abele::detail {

/// Does `work` for a call of the user's. The runtime knows no such lines, so its errors get it
/// here.
template <typename Work>
auto called_at(Location where, const Work& work) {
  try {
    return work();
  } catch (Error& error) {
    // Only the message is replaced, so the exception keeps its class.
    error = Error(with_location(error.what(), where));
    throw;
  }
}

}  // namespace abele::detail
