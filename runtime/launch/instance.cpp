#include "runtime/launch/instance.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <optional>
#include <stdexcept>
#include <string>
#include <system_error>

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/launch/mpirun.h"
#include "runtime/launch/process.h"
#include "runtime/replicas/launch_variables.h"

namespace abele::launch {
namespace {

constexpr std::chrono::seconds kCommandGrace{3};

struct Place {
  std::int64_t rank = 0;
  std::int64_t rank_on_host = 0;
  bool under_mpirun = false;
};

// Drops the standard output of a rank, and keeps its errors in a file in case it fails.
class HiddenOutput {
 public:
  HiddenOutput() : nowhere_(open("/dev/null", O_WRONLY | O_CLOEXEC)), errors_(std::tmpfile()) {
    if (nowhere_ < 0 || errors_ == nullptr) {
      throw std::system_error(errno, std::generic_category(), "cannot hide an instance's output");
    }
    fcntl(fileno(errors_), F_SETFD, FD_CLOEXEC);
  }

  void redirect() const {
    dup2(nowhere_, STDOUT_FILENO);
    dup2(fileno(errors_), STDERR_FILENO);
  }

  void show_last_errors() const {
    std::array<char, 1 << 14> text{};
    if (std::fseek(errors_, -std::ssize(text), SEEK_END) != 0) std::fseek(errors_, 0, SEEK_SET);
    std::fwrite(text.data(), 1, std::fread(text.data(), 1, text.size(), errors_), stderr);
  }

 private:
  // Both last as long as the process.
  int nowhere_;
  std::FILE* errors_;
};

void set_environment(const Flags& flags, const Place& place) {
  const auto set = [](const runtime::LaunchVariable& variable, std::int64_t value) {
    setenv(variable.name, std::to_string(value).c_str(), 1);
  };
  const std::int64_t local = flags.replicas / flags.instances;
  set(runtime::kTotalReplicas, flags.replicas);
  set(runtime::kLocalReplicas, local);
  set(runtime::kReplicaOffset, place.rank * local);
  set(runtime::kIpusPerReplica, flags.ipus_per_replica);
  set(runtime::kInstanceOnHost, place.rank_on_host);
  if (flags.timeout) setenv("ABELE_COLLECTIVE_TIMEOUT", flags.timeout->c_str(), 1);
}

void report_failure(std::int64_t rank, int wait_status) {
  std::array<char, HOST_NAME_MAX + 1> host{};
  gethostname(host.data(), host.size() - 1);
  say("rank ", rank, " on ", host.data(),
      WIFSIGNALED(wait_status) ? join(" was killed by signal ", WTERMSIG(wait_status), " (",
                                      strsignal(WTERMSIG(wait_status)), ")")
                               : join(" exited with status ", WEXITSTATUS(wait_status)));
}

int run_instance(const Flags& flags, const Place& place) {
  set_environment(flags, place);
  std::optional<HiddenOutput> hidden;
  if (!flags.shown_ranks.empty() && std::ranges::count(flags.shown_ranks, place.rank) == 0) {
    hidden.emplace();
  }
  // mpirun signals a rank's whole process group.
  const Supervision supervision{.signal_when_orphaned = SIGKILL,
                                .grace = kCommandGrace,
                                .relay = place.under_mpirun ? Relay::kFromOthers : Relay::kAll};
  const Ending ending = supervise(supervision, [&] {
    if (hidden) hidden->redirect();
    return become(flags.command);
  });
  // A rank that was told to end is not the cause.
  if (ending.exit_status() != 0 && ending.interruption == 0) {
    if (hidden) hidden->show_last_errors();
    report_failure(place.rank, ending.wait_status);
  }
  return ending.exit_status();
}

}  // namespace

int run_sole_instance(const Flags& flags) { return run_instance(flags, {}); }

int run_rank(const Flags& flags) {
  const std::optional rank = runtime::kRank.read();
  const std::optional ranks = runtime::kRanks.read();
  if (!rank || !ranks) fail<std::runtime_error>("the mpirun on PATH is not Open MPI's");
  if (*ranks != flags.instances) {
    fail<std::runtime_error>("mpirun started ", *ranks, " instances instead of ", flags.instances);
  }
  const int status = run_instance(flags, {*rank, runtime::kRankOnHost.read().value_or(0), true});
  if (status != 0) limit_rest_of_job();
  return status;
}

}  // namespace abele::launch
