#pragma once

#include <cstdint>

#include "abele/export.h"

namespace abele::runtime {

/// How many forks lie between this process and the one that loaded the runtime. Only the forking
/// thread lives on in a child, so state that other threads held is good for one generation.
ABELE_API std::uint64_t fork_generation();

}  // namespace abele::runtime
