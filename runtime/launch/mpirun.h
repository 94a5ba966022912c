#pragma once

#include <optional>

#include "runtime/launch/flags.h"

// mpirun starts abele-launch again for each rank, with the arguments that the first one got.
namespace abele::launch {

/// Runs the job through mpirun, as its keeper. Returns the exit status.
int run_mpirun(const Flags& flags, const Words& arguments);

/// For a rank that has failed. mpirun then ends the job, but would wait without limit for a host
/// that it cannot reach. So a rank on mpirun's own host has its keeper set one.
void limit_rest_of_job();

/// The arguments of the first abele-launch, if these are the ones that it gave to a rank.
std::optional<Words> unwrap_arguments(const Words& arguments);

}  // namespace abele::launch
