#pragma once

#include <filesystem>

#include "runtime/job/config.h"

namespace abele::job {

/// The file that marks the folder of a local job.
inline constexpr const char* kLocalMark = ".abele-job";

/// Fills the code folder from what was submitted, if it is empty.
void fetch_sources(const Config& config);

/// Once links are followed. A folder is inside itself.
bool is_inside(const std::filesystem::path& path, const std::filesystem::path& folder);

}  // namespace abele::job
