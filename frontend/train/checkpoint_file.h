#pragma once

#include <filesystem>

#include "abele/train/checkpoint.h"

namespace abele::train::detail {

/// The file appears whole or not at all.
void write_checkpoint(const std::filesystem::path& path, const Checkpoint& checkpoint);

}  // namespace abele::train::detail
