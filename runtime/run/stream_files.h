#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>

#include "abele/loaded_session.h"
#include "runtime/run/flags.h"

// The .npy files that the flags give to the streams of a program.
namespace abele::runner {

using StreamFiles = std::map<std::string, std::filesystem::path, std::less<>>;

/// `pattern` with the rank of this process in place of each "{instance}".
std::filesystem::path own_path(const std::string& pattern);
/// Throws ValueError if the processes of the job would all get one path.
void require_own_path(const std::string& pattern);

/// An array for each input of `program`.
NamedArrays read_inputs(const LoadedSession& session, const ProgramInfo& program,
                        const Flags& flags);

/// Makes the folder for outputs, if the flags name one.
StreamFiles plan_outputs(const ProgramInfo& program, const Flags& flags);
/// No file takes the place of an older one until all are complete.
void write_outputs(const NamedOutputs& outputs, const StreamFiles& files);

}  // namespace abele::runner
