#include "runtime/cpu/cores.h"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <string>
#include <thread>
#include <vector>

#include <sched.h>

#include "absl/strings/str_split.h"
#include "runtime/cpu/device.h"

namespace abele::runtime::cpu {
namespace {

namespace fs = std::filesystem;

int cores_in_affinity_mask() {
  cpu_set_t mask;
  if (sched_getaffinity(0, sizeof mask, &mask) == 0) return CPU_COUNT(&mask);
  return static_cast<int>(std::thread::hardware_concurrency());
}

std::optional<int> limit_of(const fs::path& group) {
  double quota = 0;
  double period = 0;
  // With no limit, version 2 gives a quota of "max", which reads as 0, and version 1 gives -1.
  if (std::ifstream version_2(group / "cpu.max"); version_2) {
    version_2 >> quota >> period;
  } else {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(std::min<double>(std::ceil(quota / period), kMaxThreads));
}

bool governs_cpu(const std::string& controllers) {
  // Version 2 has one hierarchy, which lists no controllers.
  return controllers.empty() || ("," + controllers + ",").find(",cpu,") != std::string::npos;
}

}  // namespace

std::optional<int> cgroup_core_limit(const fs::path& root) {
  std::optional<int> tightest;
  std::ifstream memberships(root / "proc/self/cgroup");
  for (std::string line; std::getline(memberships, line);) {
    // hierarchy:controllers:path
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3 || !governs_cpu(fields[1])) continue;
    const fs::path mount = root / "sys/fs/cgroup" / fields[1];
    // The walk ends at the mount itself, which is where a container finds its own group.
    for (fs::path group = fs::path(fields[2]).relative_path();; group = group.parent_path()) {
      const std::optional<int> limit = limit_of(mount / group);
      if (limit && (!tightest || *limit < *tightest)) tightest = limit;
      if (group.empty()) break;
    }
  }
  return tightest;
}

int available_cores() {
  return std::clamp(cores_in_affinity_mask(), 1, cgroup_core_limit().value_or(kMaxThreads));
}

}  // namespace abele::runtime::cpu
