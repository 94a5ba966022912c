#pragma once

#include <filesystem>

#include "abele/session_base.h"
#include "runtime/session/state.h"

// The methods of SessionBase that have to do with files.
namespace abele::detail {

void save_export(SessionState& state, const std::filesystem::path& path,
                 const SaveOptions& options);
void save_variables(SessionState& state, const std::filesystem::path& path,
                    const SaveOptions& options);
void load_variables(SessionState& state, const std::filesystem::path& path,
                    const LoadVariablesOptions& options);

}  // namespace abele::detail
