#pragma once

#include <chrono>
#include <cstddef>
#include <vector>

// The request to stop, and waiting in a way that it interrupts.
namespace abele::job {

using Clock = std::chrono::steady_clock;

/// The exit status after SIGTERM.
inline constexpr int kStopped = 143;
/// The platform allows two minutes after its SIGTERM.
inline constexpr std::chrono::seconds kStopGrace{110};

/// Call it first. SIGTERM, SIGINT and SIGHUP then only set `is_asked_to_stop`.
void catch_signals();
/// For a new process.
void restore_signals();
bool is_asked_to_stop();

/// Ends a job that was stopped.
struct Stopped {};
void throw_if_stopped();

/// Sleeps until one of the files can be read, a signal comes, or the time is over. Gives the
/// positions of those that can. A negative one is passed over.
std::vector<std::size_t> await(const std::vector<int>& files,
                               std::chrono::milliseconds longest = std::chrono::milliseconds(100));

}  // namespace abele::job
