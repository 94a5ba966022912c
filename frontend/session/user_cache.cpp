#include "frontend/session/user_cache.h"

#include <system_error>

#include <sys/stat.h>
#include <unistd.h>

#include "runtime/environment.h"

namespace abele::detail {
namespace {

/// XDG's rule is that a relative path counts as unset.
std::optional<std::filesystem::path> absolute_path_in(const char* variable) {
  const std::filesystem::path path = runtime::environment(variable).value_or("");
  return path.is_absolute() ? std::optional(path) : std::nullopt;
}

std::optional<std::filesystem::path> cache_home() {
  if (auto folder = absolute_path_in("XDG_CACHE_HOME")) return folder;
  if (const auto home = absolute_path_in("HOME")) return *home / ".cache";
  return std::nullopt;
}

bool is_private_folder(const std::filesystem::path& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode) &&
         status.st_uid == geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

}  // namespace

std::optional<std::filesystem::path> user_cache_folder() {
  const std::optional<std::filesystem::path> home = cache_home();
  if (!home) return std::nullopt;
  const std::filesystem::path folder = *home / "abele" / "code";
  std::error_code ignored;  // The check below is the judge.
  std::filesystem::create_directories(folder.parent_path(), ignored);
  mkdir(folder.c_str(), S_IRWXU);
  return is_private_folder(folder) ? std::optional(folder) : std::nullopt;
}

}  // namespace abele::detail
