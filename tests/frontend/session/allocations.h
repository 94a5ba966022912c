#pragma once

#include <cstdint>

namespace abele::test {

/// How often any thread of this process has asked the C allocator for memory. `operator new` is
/// built on it, and so counts too.
std::int64_t allocations();

}  // namespace abele::test
