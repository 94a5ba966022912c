// abele-launch: runs a command as the processes of one job. See docs/launching.md.

#include <csignal>
#include <cstdlib>
#include <exception>
#include <optional>

#include "runtime/launch/flags.h"
#include "runtime/launch/instance.h"
#include "runtime/launch/mpirun.h"
#include "runtime/launch/process.h"

namespace abele::launch {
namespace {

// Longer than a keeper takes to end its child.
constexpr std::chrono::seconds kKeeperGrace{10};

int launch(const Words& arguments) {
  if (const std::optional unwrapped = unwrap_arguments(arguments)) {
    return run_rank(parse_flags(*unwrapped));
  }
  const Flags flags = parse_flags(arguments);
  const bool alone = flags.instances == 1 && flags.hosts.empty();
  // The keeper is a process of its own. This one may be killed outright, and may have children that
  // are not the job's, such as the `tee` of a shell's `> >(tee log)`.
  const auto keeper = [&] {
    return alone ? run_sole_instance(flags) : run_mpirun(flags, arguments);
  };
  const Supervision supervision{
      .signal_when_orphaned = SIGTERM, .grace = kKeeperGrace, .is_keeper = false};
  return supervise(supervision, keeper).exit_status();
}

}  // namespace
}  // namespace abele::launch

int main(int argc, char** argv) {
  try {
    return abele::launch::launch({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    abele::launch::say(error.what());
    return EXIT_FAILURE;
  }
}
