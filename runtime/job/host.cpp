#include "runtime/job/host.h"

#include <algorithm>
#include <csignal>
#include <optional>
#include <ranges>
#include <vector>

#include <sys/socket.h>
#include <sys/wait.h>

#include "absl/strings/str_split.h"
#include "runtime/environment.h"
#include "runtime/fail.h"
#include "runtime/job/channel.h"

namespace abele::job {
namespace {

namespace fs = std::filesystem;

/// For the ranks of other hosts, once the job is stopped and this host's have ended.
constexpr std::chrono::seconds kOthersGrace{10};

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
    Child launcher(cluster_.launch_command());
    std::optional<Clock::time_point> deadline;
    while (!launcher.status()) {
      serve();
      if (!is_asked_to_stop() || is_any_running()) continue;
      if (!deadline)
        deadline = Clock::now() + (reports_.empty() ? Clock::duration() : kOthersGrace);
      if (Clock::now() >= *deadline) launcher.signal(SIGTERM);
    }
    // The last reports may not have been read.
    while (is_any_running() && serve()) {
    }
    return worst({launcher.status().value_or(0),
                  "a rank on another host has failed, or MPI has; see the logs"});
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

  /// Waits a moment for news, and says whether there was any.
  bool serve() {
    std::vector<int> files{listener_.get()};
    for (const Descriptor& rank : ranks_) files.push_back(rank.get());
    const std::vector<std::size_t> ready = await(files);
    for (const std::size_t position : ready | std::views::reverse)
      position == 0 ? admit() : dismiss(position - 1);
    if (is_asked_to_stop()) {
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
  void await_daemon() const {
    const pid_t daemon = reports_.front().daemon;
    std::optional<Clock::time_point> deadline;
    while (daemon > 0 && kill(daemon, 0) == 0 && waitpid(daemon, nullptr, WNOHANG) != daemon) {
      if (!deadline && is_asked_to_stop()) deadline = Clock::now() + kOthersGrace;
      if (deadline && Clock::now() > *deadline) return;
      await({});
    }
  }

  /// The first rank to fail by itself is the cause. Without one, `otherwise` may know of another.
  Result worst(const Result& otherwise) const {
    std::optional<Result> aborted;
    for (const Report& report : reports_) {
      if (report.result.status == 0) continue;
      if (!report.is_aborted) return report.result;
      aborted = {kStopped, "it was ended because another rank or host has failed; see their logs"};
    }
    return otherwise.status != 0 ? otherwise : aborted.value_or(Result());
  }

  const Cluster& cluster_;
  const Command& program_;
  Descriptor listener_;
  /// Those that are running.
  std::vector<Descriptor> ranks_;
  std::vector<Report> reports_;
};

}  // namespace

Result run_ranks(const Cluster& cluster, const Command& program) {
  Host host(cluster, program);
  return cluster.is_master() ? host.lead() : host.follow();
}

}  // namespace abele::job
