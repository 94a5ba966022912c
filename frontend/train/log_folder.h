#pragma once

#include <filesystem>

#include "abele/train/trainer.h"

namespace abele::train::detail {

/// Makes the logger's folder. No two runs that leave the version open get the same.
std::filesystem::path claim_log_folder(const TensorBoardLogger& logger,
                                       const std::filesystem::path& default_root);

/// As YAML.
void write_hyperparameters(const std::filesystem::path& path,
                           const Hyperparameters& hyperparameters);

}  // namespace abele::train::detail
