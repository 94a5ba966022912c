#pragma once

#include <memory>

#include "abele/export.h"
#include "runtime/device.h"

namespace abele::runtime::cpu {

/// libgomp ends the process if it cannot start a thread, so absurd counts are refused up front.
inline constexpr int kMaxThreads = 1024;

/// This machine's CPU. Each of its queues works with a team of `threads`, in [1, kMaxThreads].
ABELE_API std::unique_ptr<Device> create_device(int threads);

}  // namespace abele::runtime::cpu
