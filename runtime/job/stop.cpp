#include "runtime/job/stop.h"

#include <array>
#include <csignal>

#include <poll.h>

namespace abele::job {
namespace {

constexpr std::array kCaught{SIGTERM, SIGINT, SIGHUP, SIGCHLD, SIGPIPE};

volatile std::sig_atomic_t has_stop_signal = 0;

void note(int signal) {
  if (signal != SIGCHLD && signal != SIGPIPE) has_stop_signal = 1;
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

void restore_signals() {
  for (const int signal : kCaught) std::signal(signal, SIG_DFL);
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

}  // namespace abele::job
