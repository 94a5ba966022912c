#pragma once

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <string>
#include <string_view>

#include <sys/types.h>

#include "absl/functional/function_ref.h"
#include "runtime/fail.h"
#include "runtime/launch/flags.h"

// Starting a child process, and seeing to it that nothing of it is left.
namespace abele::launch {

/// Prints a line to standard error in one piece, so that those of several ranks do not mix.
template <typename... Parts>
void say(const Parts&... parts) {
  std::fputs(join("abele-launch: ", parts..., "\n").c_str(), stderr);
}

/// Whose signals are passed on. The rest are taken to have reached the whole process group.
enum class Relay : std::uint8_t { kAll, kFromParent, kFromOthers };

struct Supervision {
  /// What the child gets if this process is killed outright.
  int signal_when_orphaned;
  /// How long a child that was told to end may take, before it is killed.
  std::chrono::seconds grace;
  /// A keeper tells its child to end when it loses its own parent, and at last kills whatever the
  /// child started. It must have no other children.
  bool is_keeper = true;
  Relay relay = Relay::kAll;
};

struct Ending {
  /// As waitpid gives it.
  int wait_status = 0;
  /// The signal that told this process to end, or 0.
  int interruption = 0;
  /// The child was killed, because its grace ran out.
  bool overdue = false;

  /// As a shell would give it. An interrupted run is no success, whatever the child says.
  int exit_status() const;
};

/// Runs `child` in a new process, which exits with its result. Passes signals on to it, and waits
/// for it. This process must have one thread.
Ending supervise(const Supervision& supervision, absl::FunctionRef<int()> child);

/// If `keeper` supervises this process's parent, that parent now has only its grace left to end.
void start_grace_of_parent(pid_t keeper);

/// Replaces this process with the command, found as by a shell. If that fails, it says why, with
/// the advice, and returns the status that a shell would.
int become(const Words& command, std::string_view advice = "");

}  // namespace abele::launch
