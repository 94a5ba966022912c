#pragma once

#include <cstdint>

namespace abele::launch {

/// Neighbouring ranks share a host, and the first hosts get the remainder.
inline std::int64_t ranks_on(std::int64_t host, std::int64_t hosts, std::int64_t ranks) {
  return (ranks + hosts - 1 - host) / hosts;
}

}  // namespace abele::launch
