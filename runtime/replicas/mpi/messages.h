#pragma once

#include <memory>

#include "runtime/replicas/mpi/connection.h"
#include "runtime/replicas/network.h"

namespace abele::runtime::mpi {

/// Messages as MPI's non-blocking sends and receives. Destroying them while some are unfinished
/// abandons the network, because MPI would go on using their memory.
std::unique_ptr<Messages> create_messages(Connection& connection);

}  // namespace abele::runtime::mpi
