#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "abele/train/checkpoint.h"

namespace abele::train::detail {

/// The file appears whole or not at all.
void write_checkpoint(const std::filesystem::path& path, const Checkpoint& checkpoint);

/// Of the files in `folder` that training can resume from, the one that has come furthest. One that
/// is damaged is passed over with a warning, unless no other is left.
std::optional<std::filesystem::path> newest_checkpoint(
    const std::filesystem::path& folder, const std::function<void(const std::string&)>& warn);

}  // namespace abele::train::detail
