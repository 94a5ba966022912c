#include "runtime/job/host.h"

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <optional>
#include <ranges>
#include <vector>

#include <sys/socket.h>
#include <sys/wait.h>

#include "absl/strings/str_split.h"
#include "runtime/environment.h"
#include "runtime/fail.h"
#include "runtime/job/channel.h"
#include "runtime/job/error_tail.h"
#include "runtime/job/outcome.h"
#include "runtime/job/stop.h"

namespace abele::job {
namespace {

namespace fs = std::filesystem;

/// A little longer than a rank gives its program.
constexpr std::chrono::seconds kHostGrace = kStopGrace + std::chrono::seconds(3);

/// It refuses to start by a relative name.
std::string find_sshd() {
  const std::string path = runtime::environment("PATH").value_or("") + ":/usr/sbin";
  for (const auto folder : absl::StrSplit(path, ':', absl::SkipEmpty())) {
    const fs::path sshd = fs::absolute(std::string(folder)) / "sshd";
    if (access(sshd.c_str(), X_OK) == 0) return sshd;
  }
  fail<RuntimeError>("several hosts need an sshd (openssh-server), and there is none");
}

class Host {
 public:
  Host(const Cluster& cluster, const Command& program)
      : cluster_(cluster), program_(program), listener_(listen_at(cluster.own_channel())) {}

  Result lead() {
    cluster_.await_workers();
    ErrorTail errors;
    Child launcher(cluster_.launch_command(), errors.take_inlet().get());
    while (!launcher.status()) {
      serve(errors.outlet());
      errors.pass_on();
      const bool has_begun = is_any_running() || !reports_.empty();
      if (is_asked_to_stop() && (!has_begun || is_overdue())) launcher.signal(SIGTERM);
    }
    errors.pass_on();
    // The last reports may not have been read.
    while (is_any_running() && serve()) {
    }
    if (reports_.empty()) {
      throw_if_stopped();
      fail<RuntimeError>("no rank was started: ", errors.text());
    }
    const int status = launcher.status().value_or(0);
    return worst(status == 0 || status == kStopped ? Result{status, errors.text()}
                                                   : Result{EXIT_FAILURE, kFailedElsewhere});
  }

  Result follow() {
    std::optional<Child> sshd;
    if (cluster_.spans_machines()) sshd.emplace(Command{{find_sshd(), "-D", "-e"}});
    const Clock::time_point deadline = Clock::now() + kLongestStart;
    while (std::ssize(reports_) < cluster_.own_ranks()) {
      serve();
      if (is_any_running()) continue;
      // One rank's failure ends those that have not come yet.
      if (worst({}).status != 0) break;
      throw_if_stopped();
      if (sshd && sshd->status()) fail<RuntimeError>("sshd has ended; see the log");
      if (Clock::now() > deadline)
        fail<RuntimeError>("the master, ", cluster_.master(), ", has not started the job");
    }
    if (sshd) await_daemon();
    return worst({});
  }

 private:
  bool is_any_running() const { return !ranks_.empty(); }

  bool is_overdue() const { return stopped_at_ && Clock::now() > *stopped_at_ + kHostGrace; }

  /// Waits a moment for news, or for `other` to be readable. Says whether there was any.
  bool serve(int other = -1) {
    std::vector<int> files{other, listener_.get()};
    for (const Descriptor& rank : ranks_) files.push_back(rank.get());
    const std::vector<std::size_t> ready = await(files);
    for (const std::size_t position : ready | std::views::reverse) {
      if (position == 1) admit();
      if (position > 1) dismiss(position - 2);
    }
    if (is_asked_to_stop()) {
      if (!stopped_at_) stopped_at_ = Clock::now();
      for (const Descriptor& rank : ranks_) shutdown(rank.get(), SHUT_WR);
    }
    return !ready.empty();
  }

  void admit() {
    if (Descriptor rank = accept_at(listener_))
      send_command(ranks_.emplace_back(std::move(rank)), program_);
  }

  void dismiss(std::size_t position) {
    const Report lost{{kStopped, ""}, /*is_aborted=*/true};
    reports_.push_back(receive_report(ranks_[position]).value_or(lost));
    ranks_.erase(ranks_.begin() + static_cast<std::ptrdiff_t>(position));
  }

  /// The container ends with this process, and mpirun would take the loss of its daemon for a
  /// failure. The daemon stays until the ranks of all hosts have ended.
  void await_daemon() {
    const pid_t daemon = reports_.front().daemon;
    while (daemon > 0 && kill(daemon, 0) == 0 && waitpid(daemon, nullptr, WNOHANG) != daemon &&
           !is_overdue())
      serve();
  }

  /// The first rank to fail by itself is the cause. Without one, `whole`, the result of the job,
  /// may know of another.
  Result worst(const Result& whole) const {
    std::optional<Result> stopped;
    bool is_any_aborted = false;
    for (const auto& [result, is_aborted, daemon] : reports_) {
      if (result.status == 0) continue;
      if (!is_aborted && result.status != kStopped) return result;
      if (!is_aborted) stopped = result;
      is_any_aborted |= is_aborted;
    }
    if (whole.status != 0 && whole.status != kStopped) return whole;
    if (stopped || whole.status != 0) return stopped.value_or(whole);
    if (is_any_aborted) return {is_asked_to_stop() ? kStopped : EXIT_FAILURE, kFailedElsewhere};
    return {};
  }

  const Cluster& cluster_;
  const Command& program_;
  Descriptor listener_;
  /// Those that are running.
  std::vector<Descriptor> ranks_;
  std::vector<Report> reports_;
  std::optional<Clock::time_point> stopped_at_;
};

}  // namespace

Result run_ranks(const Cluster& cluster, const Command& program) {
  Host host(cluster, program);
  return cluster.leads() ? host.lead() : host.follow();
}

}  // namespace abele::job
