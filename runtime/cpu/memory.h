#pragma once

#include <cstdint>

#include "runtime/device.h"

namespace abele::runtime::cpu {

/// Pages straight from the kernel, which gets them back on release. Large blocks ask for huge
/// pages. Throws MemoryError.
Memory map_memory(std::int64_t bytes);

}  // namespace abele::runtime::cpu
