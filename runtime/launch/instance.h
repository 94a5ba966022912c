#pragma once

#include "runtime/launch/flags.h"

// One process of the job. Its command runs as the child of an abele-launch, which gives it its
// place, names the rank if it fails, and ends whatever it leaves behind.
namespace abele::launch {

/// Runs the only instance of a job that needs no mpirun. Returns the exit status.
int run_sole_instance(const Flags& flags);

/// Runs the instance that mpirun started this process for. Returns the exit status.
int run_rank(const Flags& flags);

}  // namespace abele::launch
