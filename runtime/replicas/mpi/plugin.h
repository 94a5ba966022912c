#pragma once

#include "abele/export.h"
#include "runtime/replicas/network.h"

// Between the runtime and libabele_mpi.so, which are always built together. The plug-in reports
// failure with any std::exception.
namespace abele::runtime {

/// The plug-in's entry point. Every call gives the same network. The first one waits for the other
/// ranks, and ends the process if they take too long, because nothing can interrupt MPI_Init.
extern "C" ABELE_API Network* abele_join_job(int rank, int ranks, double timeout_seconds);

}  // namespace abele::runtime
