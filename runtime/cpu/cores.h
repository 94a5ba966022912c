#pragma once

#include <filesystem>
#include <optional>

#include "abele/export.h"

namespace abele::runtime::cpu {

/// The cores that this process can keep busy: its affinity mask, cut down to its cgroup quota.
ABELE_API int available_cores();

/// The tightest CPU quota on this process's cgroup and its ancestors, in cores, rounded up. It
/// reads both versions of cgroups, from the /proc and /sys under `root`.
ABELE_API std::optional<int> cgroup_core_limit(const std::filesystem::path& root = "/");

}  // namespace abele::runtime::cpu
