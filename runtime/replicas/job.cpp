#include "runtime/replicas/job.h"

#include <exception>
#include <optional>

#include "runtime/fail.h"
#include "runtime/plugin_loader.h"
#include "runtime/replicas/launch_variables.h"
#include "runtime/replicas/mpi/plugin.h"

namespace abele::runtime {
namespace {

constexpr Plugin kMpi{"MPI plug-in", "libabele_mpi.so", "abele_join_job"};

}  // namespace

void require_launched_as(const Replication& replication) {
  const std::optional ranks = kRanks.read();
  const std::optional rank = kRank.read();
  if (ranks == replication.processes() && rank == replication.process()) return;
  fail<RuntimeError>("the program is for rank ", replication.process(), " of ",
                     replication.processes(), ", but this process ",
                     ranks && rank ? join("is rank ", *rank, " of ", *ranks)
                                   : "was not started by abele-launch or Open MPI's mpirun");
}

Network& join_job(const Replication& replication, std::chrono::duration<double> timeout) {
  // Asked before MPI is, which would start a job of its own or wait for processes that never come.
  require_launched_as(replication);
  static auto* const join_over_mpi = reinterpret_cast<decltype(abele_join_job)*>(load_plugin(kMpi));
  try {
    return *join_over_mpi(static_cast<int>(replication.process()),
                          static_cast<int>(replication.processes()), timeout.count());
  } catch (const std::exception& error) {
    fail<RuntimeError>("rank ", replication.process(), " cannot join its job: ", error.what());
  }
}

int processes_on_this_host() { return static_cast<int>(kRanksOnHost.read().value_or(1)); }

}  // namespace abele::runtime
