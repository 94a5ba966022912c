#pragma once

#include "runtime/job/cluster.h"
#include "runtime/job/run.h"

namespace abele::job {

/// Has this host's ranks run the program, and gives the result that explains most. The master
/// starts the ranks of all hosts. Each asks its own host's launcher what to run, and when to stop:
/// a signal that went through mpirun would leave it no time to save.
Result run_ranks(const Cluster& cluster, const Command& program);

}  // namespace abele::job
