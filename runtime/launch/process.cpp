#include "runtime/launch/process.h"

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <exception>
#include <filesystem>
#include <optional>
#include <system_error>
#include <utility>
#include <vector>

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/launch/parent.h"
#include "runtime/launch/statuses.h"
#include "runtime/parse_number.h"

namespace abele::launch {
namespace {

bool asks_to_end(int signal) {
  return signal == SIGHUP || signal == SIGINT || signal == SIGQUIT || signal == SIGTERM;
}

// What the caller ignores, as nohup does, stays ignored. SIGTERM is how the layers end each other.
sigset_t watched_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGALRM, SIGCHLD, SIGTERM}) {
    std::signal(signal, SIG_DFL);
    sigaddset(&signals, signal);
  }
  for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGUSR1, SIGUSR2}) {
    struct sigaction action{};
    sigaction(signal, nullptr, &action);
    if (action.sa_handler != SIG_IGN) sigaddset(&signals, signal);
  }
  return signals;
}

// The id of a child cannot be reused before this process has waited for it, so no stranger is hit.
std::vector<pid_t> kill_children() {
  std::vector<pid_t> killed;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc", ignored)) {
    const std::optional id = runtime::parse_number<pid_t>(entry.path().filename().native());
    if (id && parent_of(entry) == getpid() && kill(*id, SIGKILL) == 0) killed.push_back(*id);
  }
  return killed;
}

// The children of each killed process become those of this one, and are next.
void kill_descendants() {
  for (std::vector<pid_t> killed; !(killed = kill_children()).empty();) {
    for (const pid_t id : killed) waitpid(id, nullptr, 0);
  }
}

// Collects adopted processes too.
std::optional<int> wait_status_of(pid_t child) {
  int status = 0;
  for (pid_t ended = 0; (ended = waitpid(-1, &status, WNOHANG)) > 0;) {
    if (ended == child) return status;
  }
  return std::nullopt;
}

Ending await(pid_t child, pid_t parent, const sigset_t& signals, const Supervision& supervision) {
  Ending ending;
  bool in_grace = false;
  const auto start_grace = [&] {
    if (!std::exchange(in_grace, true)) alarm(supervision.grace.count());
  };
  const auto interrupt = [&](int signal) {
    if (ending.interruption == 0) ending.interruption = signal;
    start_grace();
  };
  while (true) {
    if (supervision.is_keeper && getppid() != parent && ending.interruption == 0) {
      kill(child, SIGTERM);
      interrupt(SIGTERM);
    }
    siginfo_t info{};
    const int signal = sigwaitinfo(&signals, &info);
    if (signal == SIGCHLD) {
      if (const std::optional status = wait_status_of(child)) {
        ending.wait_status = *status;
        return ending;
      }
    } else if (signal == SIGALRM && info.si_code == SI_USER) {
      // From `start_grace_of_parent`.
      start_grace();
    } else if (signal == SIGALRM) {
      ending.overdue = true;
      kill(child, SIGKILL);
    } else if (signal > 0 && (info.si_code != SI_KERNEL || signal == SIGHUP)) {
      // Ctrl-C does not come here: the terminal gives it to the child too, which may catch it.
      const Relay source = info.si_pid == parent ? Relay::kFromParent : Relay::kFromOthers;
      const bool relayed = supervision.relay == Relay::kAll || supervision.relay == source;
      if (relayed && ending.interruption == 0) kill(child, signal);
      if (asks_to_end(signal)) interrupt(signal);
    }
  }
}

int run_as_child(absl::FunctionRef<int()> child) {
  try {
    return child();
  } catch (const std::exception& error) {
    say(error.what());
    return EXIT_FAILURE;
  }
}

}  // namespace

int Ending::exit_status() const {
  if (interruption != 0) return kKilledBySignal + interruption;
  return shell_status(wait_status);
}

Ending supervise(const Supervision& supervision, absl::FunctionRef<int()> child) {
  const pid_t parent = getppid();
  const pid_t self = getpid();
  const sigset_t signals = watched_signals();
  sigset_t callers_mask;
  sigprocmask(SIG_BLOCK, &signals, &callers_mask);
  if (supervision.is_keeper) {
    // Descendants that lose their parent come to this process, even from a session of their own.
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    // Only a wake-up call, because it also comes when one of the parent's threads ends.
    prctl(PR_SET_PDEATHSIG, SIGCHLD);
  }

  const pid_t id = fork();
  if (id < 0) throw std::system_error(errno, std::generic_category(), "cannot start a process");
  if (id == 0) {
    prctl(PR_SET_PDEATHSIG, supervision.signal_when_orphaned);
    sigprocmask(SIG_SETMASK, &callers_mask, nullptr);
    std::_Exit(getppid() == self ? run_as_child(child) : EXIT_FAILURE);
  }
  const Ending ending = await(id, parent, signals, supervision);
  if (supervision.is_keeper) kill_descendants();
  return ending;
}

void start_grace_of_parent(pid_t keeper) {
  if (parent_of(join("/proc/", getppid())) == keeper) kill(keeper, SIGALRM);
}

int become(const Words& command, std::string_view advice) {
  std::vector<char*> words;
  for (const std::string& word : command) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  execvp(words[0], words.data());
  const int error = errno;
  say("cannot run '", command[0], "': ", std::strerror(error), advice);
  return status_after_exec(error);
}

}  // namespace abele::launch
