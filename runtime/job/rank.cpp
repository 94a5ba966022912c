#include <algorithm>
#include <string>

#include "runtime/fail.h"
#include "runtime/job/channel.h"
#include "runtime/job/cluster.h"
#include "runtime/job/commands.h"
#include "runtime/job/stop.h"
#include "runtime/launch/parent.h"
#include "runtime/replicas/launch_variables.h"

namespace abele::job {
namespace {

/// A host that shares the master's machine may still be installing.
Descriptor reach_launcher(const std::string& channel) {
  const Clock::time_point deadline = Clock::now() + kLongestStart;
  constexpr int kQuietTries = 100;
  for (int tries = 0; Clock::now() < deadline; ++tries) {
    if (tries == kQuietTries) say("a rank is waiting for the abele-job of its host");
    if (Descriptor launcher = connect_to(channel)) return launcher;
    throw_if_stopped();
    await({});
  }
  fail<RuntimeError>("no abele-job has started on this rank's host");
}

}  // namespace

int run_rank(const Words& channels) {
  const std::int64_t rank = channels.size() == 1 ? 0 : runtime::kRank.read().value_or(0);
  if (rank >= std::ssize(channels)) fail<ValueError>("the job has no rank ", rank);
  const Descriptor launcher = reach_launcher(channels[rank]);
  std::optional<Command> program = receive_command(launcher);
  if (!program) return kStopped;

  // MPI's and abele-launch's word on this rank counts, whatever the launcher had in its
  // environment.
  std::erase_if(program->variables, [](const auto& entry) {
    const std::string& name = entry.first;
    const bool tells_place =
        name.starts_with("OMPI") || name.starts_with("PMIX") || name.starts_with("POPDIST");
    return tells_place && runtime::environment(name.c_str());
  });
  const auto before = std::count(channels.begin(), channels.begin() + rank, channels[rank]);
  program->variables["RANK"] = std::to_string(rank);
  program->variables["LOCAL_RANK"] = std::to_string(before);
  program->variables["WORLD_SIZE"] = std::to_string(channels.size());

  // Between this process and the daemon stands abele-launch.
  const pid_t daemon = launch::parent_of(join("/proc/", getppid())).value_or(0);
  const Result result = run(*program, launcher.get());
  send_report(launcher, {result, is_asked_to_stop(), daemon});
  return result.status;
}

}  // namespace abele::job
