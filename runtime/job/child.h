#pragma once

#include <cstdio>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <sys/types.h>

#include "runtime/fail.h"

// Starting a process. No command ever meets a shell.
namespace abele::job {

using Words = std::vector<std::string>;
using Variables = std::map<std::string, std::string>;

/// Prints a line to standard error in one piece, so that those of several hosts do not mix.
template <typename... Parts>
void say(const Parts&... parts) {
  std::fputs(join("abele-job: ", parts..., "\n").c_str(), stderr);
}

struct Command {
  Words words;
  /// Beside those of this process.
  Variables variables;
  /// By default, that of this process.
  std::filesystem::path folder;
};

/// A process in a session of its own. It gets SIGTERM if this one dies, or drops it unfinished.
class Child {
 public:
  /// `errors` takes the place of its standard error.
  explicit Child(const Command& command, std::optional<int> errors = {});
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  pid_t id() const { return id_; }
  /// As a shell gives it, once the process has ended.
  std::optional<int> status();
  void signal(int number) const;

 private:
  pid_t id_;
  std::optional<int> status_;
};

/// This program's own file.
std::filesystem::path own_program();

}  // namespace abele::job
