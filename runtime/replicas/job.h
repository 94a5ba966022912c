#pragma once

#include <chrono>

#include "abele/export.h"
#include "abele/replication.h"
#include "runtime/replicas/network.h"

// The processes that a launcher started together.
namespace abele::runtime {

/// Throws RuntimeError if this process is not the one that `replication` describes.
void require_launched_as(const Replication& replication);

/// The network of this process's job, which lasts until the process exits. The first call loads the
/// MPI plug-in and waits for the other processes, for `timeout` at most. Throws RuntimeError if
/// this process is not the one that `replication` describes, or if there is no MPI.
ABELE_API Network& join_job(const Replication& replication, std::chrono::duration<double> timeout);

/// How many processes of the job run on this host, by the launcher's word. Without one it is 1.
ABELE_API int processes_on_this_host();

}  // namespace abele::runtime
