#pragma once

#include <filesystem>
#include <optional>

namespace abele::detail {

/// Makes abele/code under XDG_CACHE_HOME or ~/.cache, for this user alone. Code from there is run,
/// so there is none if another user owns the folder or may write to it.
std::optional<std::filesystem::path> user_cache_folder();

}  // namespace abele::detail
