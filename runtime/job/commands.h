#pragma once

#include "runtime/job/child.h"

// Each gives the exit status.
namespace abele::job {

/// Runs this host's part of the job, and writes its outcome.
int train();

/// Runs a job in a folder. `arguments` are those after "local".
int run_locally(const Words& arguments);

/// What abele-launch starts for each rank. `channels` has the name of each rank's launcher.
int run_rank(const Words& channels);

}  // namespace abele::job
