#include "runtime/job/child.h"

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "runtime/fail.h"
#include "runtime/job/descriptor.h"
#include "runtime/job/stop.h"
#include "runtime/launch/statuses.h"

namespace abele::job {
namespace {

[[noreturn]] void become(const Command& command) {
  std::vector<char*> words;
  words.reserve(command.words.size() + 1);
  for (const std::string& word : command.words) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  for (const auto& [name, value] : command.variables) setenv(name.c_str(), value.c_str(), 1);
  if (command.folder.empty() || chdir(command.folder.c_str()) == 0) execvp(words[0], words.data());
  const int error = errno;
  const bool lacks_interpreter = error == ENOENT && access(words[0], F_OK) == 0;
  say("cannot run '", words[0], "': ",
      lacks_interpreter ? "its interpreter is missing, or its first line ends in CRLF"
                        : std::strerror(error));
  std::_Exit(launch::status_after_exec(error));
}

}  // namespace

Child::Child(const Command& command, std::optional<int> errors) {
  // A signal must not reach the new process while it still has this one's handlers.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, &before);
  id_ = fork();
  if (id_ == 0) {
    setsid();
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    restore_signals();
    if (errors) dup2(*errors, STDERR_FILENO);
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  }
  sigprocmask(SIG_SETMASK, &before, nullptr);
  if (checked(id_, "start a process") == 0) become(command);
}

Child::~Child() {
  if (status()) return;
  signal(SIGTERM);
  waitpid(id_, nullptr, 0);
}

std::optional<int> Child::status() {
  int raw = 0;
  if (!status_ && waitpid(id_, &raw, WNOHANG) == id_) {
    status_ = launch::shell_status(raw);
  }
  return status_;
}

void Child::signal(int number) const {
  if (!status_) kill(id_, number);
}

std::filesystem::path own_program() { return std::filesystem::read_symlink("/proc/self/exe"); }

}  // namespace abele::job
