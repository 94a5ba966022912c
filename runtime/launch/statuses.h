#pragma once

#include <cerrno>

#include <sys/wait.h>

// Exit statuses, as a shell gives them.
namespace abele::launch {

inline constexpr int kKilledBySignal = 128;

inline int shell_status(int wait_status) {
  return WIFSIGNALED(wait_status) ? kKilledBySignal + WTERMSIG(wait_status)
                                  : WEXITSTATUS(wait_status);
}

inline int status_after_exec(int error) {
  constexpr int kCannotRun = 126;
  constexpr int kNotFound = 127;
  return error == ENOENT ? kNotFound : kCannotRun;
}

}  // namespace abele::launch
