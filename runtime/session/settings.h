#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

#include "abele/export.h"
#include "abele/session_base.h"

namespace abele::detail {

enum class DeviceKind : std::uint8_t { cpu, cuda, reference };

/// A Session's options for running, checked, with the environment and the machine filling the gaps.
struct Settings {
  DeviceKind device;
  /// The GPU that all replicas share, if one was named.
  std::optional<int> gpu;
  /// For all replicas of this process together.
  int threads;
  std::chrono::duration<double> collective_timeout;
  bool download_on_exit;
};

ABELE_API Settings resolve_settings(const SessionOptions& options, DeviceKind default_device);

/// This process's part of the cores that it shares with the rest of its job.
int own_cores();

}  // namespace abele::detail
