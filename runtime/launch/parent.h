#pragma once

#include <filesystem>
#include <fstream>
#include <optional>
#include <string>
#include <string_view>

#include <sys/types.h>

#include "runtime/parse_number.h"

namespace abele::launch {

/// `process` is a folder in /proc.
inline std::optional<pid_t> parent_of(const std::filesystem::path& process) {
  std::ifstream status(process / "status");
  for (std::string line; std::getline(status, line);) {
    constexpr std::string_view kLabel = "PPid:\t";
    if (line.starts_with(kLabel)) return runtime::parse_number<pid_t>(line.substr(kLabel.size()));
  }
  return std::nullopt;
}

}  // namespace abele::launch
