#pragma once

#include "runtime/job/child.h"
#include "runtime/job/config.h"

namespace abele::job {

/// Installs what the code folder asks for. Gives the command that runs the user's program there.
Command prepare_program(const Config& config, const Variables& variables);

}  // namespace abele::job
