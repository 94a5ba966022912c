#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "abele/session.h"

namespace abele::detail {

enum class DeviceKind : std::uint8_t { cpu, reference };

/// A Session's options, checked, with the environment and the machine filling the gaps.
struct Settings {
  DeviceKind device;
  int threads;
  std::string target;
  std::optional<std::filesystem::path> cache_dir;
  std::optional<std::filesystem::path> dump_dir;
  bool download_on_exit;
};

Settings resolve_settings(const SessionOptions& options);

}  // namespace abele::detail
