#include "runtime/job/run.h"

#include <csignal>
#include <cstdlib>
#include <map>
#include <optional>

#include <sys/prctl.h>
#include <sys/wait.h>

#include "runtime/job/error_tail.h"
#include "runtime/job/stop.h"
#include "runtime/launch/parent.h"
#include "runtime/launch/statuses.h"

namespace abele::job {
namespace {

/// Parents first, so that a script starts nothing new when its command ends.
void signal_descendants(int signal) {
  std::multimap<pid_t, pid_t> children;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc", ignored)) {
    const std::optional id = runtime::parse_number<pid_t>(entry.path().filename().native());
    if (id) children.emplace(launch::parent_of(entry).value_or(0), *id);
  }
  for (std::vector<pid_t> pending{getpid()}; !pending.empty();) {
    const auto [first, last] = children.equal_range(pending.back());
    pending.pop_back();
    for (auto child = first; child != last; ++child)
      kill(pending.emplace_back(child->second), signal);
  }
}

/// The command, and the processes that it has left to this one.
class Family {
 public:
  Family(const Command& command, int errors) : child_(command, errors) {}

  /// Says whether any is left.
  bool collect(bool is_stopping) {
    for (siginfo_t ended{}; waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT) == 0;
         ended = {}) {
      if (ended.si_pid == 0) return true;
      int raw = 0;
      if (ended.si_pid == child_.id() && !has_command_ended_) {
        has_command_ended_ = true;
        note(child_.status().value_or(0));
      } else if (waitpid(ended.si_pid, &raw, 0) > 0 && is_stopping) {
        // SIGTERM ends a script at once, while the program that it started may yet fail to save.
        note(launch::shell_status(raw));
      }
    }
    return false;
  }

  bool has_command_ended() const { return has_command_ended_; }
  int status() const { return status_; }

 private:
  void note(int status) {
    if (status != 0 && (status_ == 0 || status_ == kStopped)) status_ = status;
  }

  Child child_;
  bool has_command_ended_ = false;
  int status_ = 0;
};

}  // namespace

Result run(const Command& command, int stop) {
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  ErrorTail errors;
  Family family(command, errors.take_inlet().get());
  std::optional<Clock::time_point> deadline;
  bool is_overdue = false;
  while (family.collect(deadline.has_value()) && (deadline || !family.has_command_ended())) {
    const std::vector<std::size_t> ready = await({errors.outlet(), deadline ? -1 : stop});
    errors.pass_on();
    if (!deadline && (is_asked_to_stop() || (!ready.empty() && ready.back() == 1))) {
      deadline = Clock::now() + kStopGrace;
      signal_descendants(SIGTERM);
    } else if (deadline && Clock::now() > *deadline) {
      is_overdue = true;
      signal_descendants(SIGKILL);
    }
  }
  errors.pass_on();
  if (is_overdue)
    return {EXIT_FAILURE, join("it did not stop within ", kStopGrace.count(),
                               " seconds of SIGTERM, and was killed")};
  return {family.status(), errors.text()};
}

}  // namespace abele::job
