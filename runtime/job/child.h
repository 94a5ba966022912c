#pragma once

#include <chrono>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <sys/types.h>

// Processes, and the request to stop them. No command ever meets a shell.
namespace abele::job {

using Clock = std::chrono::steady_clock;
using Words = std::vector<std::string>;
using Variables = std::map<std::string, std::string>;

/// The exit status after SIGTERM.
inline constexpr int kStopped = 143;
/// The platform allows two minutes after its SIGTERM.
inline constexpr std::chrono::seconds kStopGrace{110};

/// Call it first. SIGTERM, SIGINT and SIGHUP then only set `is_asked_to_stop`.
void catch_signals();
bool is_asked_to_stop();
/// Ends a job that is stopped before its program has begun.
struct Stopped {};
void throw_if_stopped();

/// Sleeps until one of the files can be read, a signal comes, or the time is over. Gives the
/// positions of those that can. A negative one is passed over.
std::vector<std::size_t> await(const std::vector<int>& files,
                               std::chrono::milliseconds longest = std::chrono::milliseconds(100));

struct Command {
  Words words;
  /// Beside those of this process.
  Variables variables;
  /// By default, that of this process.
  std::filesystem::path folder;
};

/// A process with a group of its own. It gets SIGTERM if this one dies, or drops it unfinished.
class Child {
 public:
  /// `errors` takes the place of its standard error.
  explicit Child(const Command& command, std::optional<int> errors = {});
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  /// As a shell gives it, once the process has ended.
  std::optional<int> status();
  void signal(int number) const;
  /// The same for all that it started.
  void signal_group(int number) const;
  bool has_group_ended();

 private:
  pid_t id_;
  std::optional<int> status_;
};

struct Result {
  int status = 0;
  /// The last lines of its standard error.
  std::string errors;
};

/// Runs a command to its end, and passes its output on. It gets SIGTERM when this process is asked
/// to stop, or when `stop` can be read.
Result run(const Command& command, int stop = -1);

/// This program's own file.
std::filesystem::path own_program();

}  // namespace abele::job
