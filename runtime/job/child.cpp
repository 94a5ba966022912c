#include "runtime/job/child.h"

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "runtime/fail.h"
#include "runtime/job/descriptor.h"

namespace abele::job {
namespace {

constexpr std::array kCaught{SIGTERM, SIGINT, SIGHUP, SIGCHLD, SIGPIPE};
constexpr int kCannotRun = 126;
constexpr int kNotFound = 127;
constexpr int kKilledBySignal = 128;
/// The platform shows the first 1024 characters of a failure, and the cause is in the last lines.
constexpr std::size_t kKeptErrorBytes = 800;

volatile std::sig_atomic_t has_stop_signal = 0;

void note(int signal) {
  if (signal != SIGCHLD && signal != SIGPIPE) has_stop_signal = 1;
}

[[noreturn]] void become(const Command& command) {
  std::vector<char*> words;
  for (const std::string& word : command.words) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  for (const auto& [name, value] : command.variables) setenv(name.c_str(), value.c_str(), 1);
  if (command.folder.empty() || chdir(command.folder.c_str()) == 0) execvp(words[0], words.data());
  const int error = errno;
  std::fputs(join("abele-job: cannot run '", words[0], "': ", std::strerror(error), "\n").c_str(),
             stderr);
  std::_Exit(error == ENOENT ? kNotFound : kCannotRun);
}

/// Shows what is in the pipe, and keeps its end. Says whether there was anything.
bool pass_on(Descriptor& pipe, std::string& kept) {
  std::array<char, 1 << 16> text{};
  const ssize_t size = pipe ? read(pipe.get(), text.data(), text.size()) : 0;
  if (size == 0) pipe = Descriptor();
  if (size <= 0) return false;
  std::fwrite(text.data(), 1, size, stderr);
  kept.append(text.data(), size);
  if (kept.size() > 2 * kKeptErrorBytes) kept.erase(0, kept.size() - 2 * kKeptErrorBytes);
  return true;
}

std::string last_lines(std::string_view text) {
  while (text.ends_with('\n')) text.remove_suffix(1);
  if (text.size() <= kKeptErrorBytes) return std::string(text);
  const std::size_t line_end = text.find('\n', text.size() - kKeptErrorBytes);
  if (line_end != std::string_view::npos) return std::string(text.substr(line_end + 1));
  // Of one long line, the start says most.
  return std::string(text.substr(text.rfind('\n') + 1, kKeptErrorBytes));
}

}  // namespace

void catch_signals() {
  for (const int signal : kCaught) {
    struct sigaction action{};
    sigaction(signal, nullptr, &action);
    if (signal == SIGHUP && action.sa_handler == SIG_IGN) continue;
    action.sa_handler = note;
    action.sa_flags = SA_RESTART;
    sigaction(signal, &action, nullptr);
  }
}

bool is_asked_to_stop() { return has_stop_signal != 0; }

void throw_if_stopped() {
  if (is_asked_to_stop()) throw Stopped();
}

std::vector<std::size_t> await(const std::vector<int>& files, std::chrono::milliseconds longest) {
  std::vector<pollfd> watched;
  watched.reserve(files.size());
  for (const int file : files) watched.push_back({.fd = file, .events = POLLIN});
  poll(watched.data(), watched.size(), static_cast<int>(longest.count()));
  std::vector<std::size_t> ready;
  for (std::size_t i = 0; i < watched.size(); ++i) {
    if (watched[i].revents != 0) ready.push_back(i);
  }
  return ready;
}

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
    for (const int signal : kCaught) std::signal(signal, SIG_DFL);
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
    status_ = WIFSIGNALED(raw) ? kKilledBySignal + WTERMSIG(raw) : WEXITSTATUS(raw);
  }
  return status_;
}

void Child::signal(int number) const {
  if (!status_) kill(id_, number);
}

void Child::signal_group(int number) const {
  // It may not have made its group yet.
  if (kill(-id_, number) != 0) signal(number);
}

bool Child::has_group_ended() {
  if (!status()) return false;
  // As the first process of a container, this one inherits the orphans.
  while (waitpid(-id_, nullptr, WNOHANG) > 0) {
  }
  return kill(-id_, 0) != 0;
}

Result run(const Command& command, int stop) {
  std::array<int, 2> ends{};
  checked(pipe2(ends.data(), O_CLOEXEC), "make a pipe");
  Descriptor pipe(ends[0]);
  fcntl(pipe.get(), F_SETFL, O_NONBLOCK);
  Child child(command, Descriptor(ends[1]).get());

  std::string errors;
  std::optional<Clock::time_point> deadline;
  // SIGTERM ends a script at once, while the program that it started may still be saving.
  while (deadline ? !child.has_group_ended() : !child.status()) {
    const std::vector<std::size_t> ready = await({pipe.get(), deadline ? -1 : stop});
    pass_on(pipe, errors);
    if (!deadline && (is_asked_to_stop() || (!ready.empty() && ready.back() == 1))) {
      deadline = Clock::now() + kStopGrace;
      child.signal_group(SIGTERM);
    } else if (deadline && Clock::now() > *deadline) {
      child.signal_group(SIGKILL);
    }
  }
  // One read empties the pipe, and what the command has left running might write for ever.
  pass_on(pipe, errors);
  return {child.status().value_or(0), last_lines(errors)};
}

std::filesystem::path own_program() { return std::filesystem::read_symlink("/proc/self/exe"); }

}  // namespace abele::job
