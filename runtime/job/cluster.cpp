#include "runtime/job/cluster.h"

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <optional>

#include <arpa/inet.h>
#include <netdb.h>
#include <sys/socket.h>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "runtime/environment.h"
#include "runtime/fail.h"
#include "runtime/job/descriptor.h"
#include "runtime/job/stop.h"
#include "runtime/launch/slots.h"

namespace abele::job {
namespace {

using std::chrono::milliseconds;

constexpr std::chrono::minutes kLongestResolving{15};
constexpr std::uint16_t kSshPort = 22;

/// Tries again and again, at growing intervals. Says whether it succeeded in time.
bool retry(const std::string& awaited, const std::function<bool()>& attempt, Clock::duration limit,
           milliseconds longest_pause) {
  const Clock::time_point deadline = Clock::now() + limit;
  for (milliseconds pause(100); !attempt(); pause = std::min(2 * pause, longest_pause)) {
    if (Clock::now() > deadline) return false;
    throw_if_stopped();
    if (pause < longest_pause && 2 * pause >= longest_pause) say("waiting for ", awaited);
    await({}, pause);
  }
  return true;
}

/// In IPv4, which is all that Open MPI speaks by default.
std::optional<std::string> look_up(const std::string& name) {
  const addrinfo hints{.ai_family = AF_INET};
  addrinfo* found = nullptr;
  if (getaddrinfo(name.c_str(), nullptr, &hints, &found) != 0) return std::nullopt;
  std::array<char, INET_ADDRSTRLEN> text{};
  inet_ntop(AF_INET, &reinterpret_cast<sockaddr_in*>(found->ai_addr)->sin_addr, text.data(),
            text.size());
  freeaddrinfo(found);
  return text.data();
}

std::string address_of(const std::string& host) {
  const std::string pairs = runtime::environment("ABELE_JOB_ADDRESSES").value_or("");
  const Variables given = absl::StrSplit(pairs, absl::ByAnyChar(",="), absl::SkipEmpty());
  const std::string& name = given.contains(host) ? given.at(host) : host;
  std::optional<std::string> address;
  if (!retry(
          "the name " + name + " to resolve", [&] { return (address = look_up(name)).has_value(); },
          kLongestResolving, std::chrono::seconds(30))) {
    fail<RuntimeError>("the name of the host '", name, "' does not resolve");
  }
  return address.value_or("");
}

bool takes_ssh(const std::string& address) {
  const Descriptor probe(checked(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "make a socket"));
  const timeval limit{.tv_sec = 5};
  setsockopt(probe.get(), SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
  sockaddr_in place{.sin_family = AF_INET, .sin_port = htons(kSshPort)};
  inet_pton(AF_INET, address.c_str(), &place.sin_addr);
  return connect(probe.get(), reinterpret_cast<const sockaddr*>(&place), sizeof place) == 0;
}

Words hosts_taking_part(const Config& config) {
  Words hosts = config.distribution_groups.empty() ? config.hosts : Words();
  for (const std::string& name : config.distribution_groups) {
    const Words& members = std::ranges::find(config.groups, name, &InstanceGroup::name)->hosts;
    hosts.insert(hosts.end(), members.begin(), members.end());
  }
  return hosts.empty() ? config.hosts : hosts;
}

}  // namespace

Cluster::Cluster(const Config& config)
    : config_(config),
      hosts_(hosts_taking_part(config)),
      master_(hosts_.front()),
      ranks_(config.processes.value_or(config.processes_per_host * std::ssize(hosts_))) {
  // Any other host runs by itself, and so does an image's own driver.
  if (config.driver || std::ranges::count(hosts_, config.current_host) == 0) {
    hosts_ = {config.current_host};
    ranks_ = 1;
  }
  own_ = std::ranges::find(hosts_, config.current_host) - hosts_.begin();
  if (ranks_ < std::ssize(hosts_)) {
    fail<ValueError>((config.layout.config / kHyperparametersFile).string(),
                     ": \"sagemaker_mpi_num_processes\" is less than the ", hosts_.size(),
                     " hosts");
  }
  for (const std::string& host : hosts_) {
    addresses_.push_back(hosts_.size() == 1 ? "127.0.0.1" : address_of(host));
    spans_machines_ |= !addresses_.back().starts_with("127.");
  }
}

std::int64_t Cluster::ranks_on(std::size_t host) const {
  return launch::ranks_on(static_cast<std::int64_t>(host), std::ssize(hosts_), ranks_);
}

std::string Cluster::channel_of(std::size_t host) const {
  // Hosts must agree on it without having met. One that is alone can be sure of a name of its own.
  const std::string job =
      hosts_.size() == 1 ? join(config_.layout.base, getpid()) : config_.job_name;
  return join("abele-job/", std::hex, std::hash<std::string>()(job + "\n" + hosts_[host]));
}

Variables Cluster::variables() const {
  Variables defaults{
      {"MASTER_ADDR", config_.hosts.size() == 1 ? addresses_.front() : address_of(master_)},
      {"MASTER_PORT", "7777"},
      {"NCCL_DEBUG", "WARN"},
      {"NCCL_IB_DISABLE", "1"},
      {"NCCL_SOCKET_IFNAME", config_.network_interface}};
  std::erase_if(defaults, [](const auto& entry) {
    return runtime::environment(entry.first.c_str()).has_value();
  });
  return defaults;
}

void Cluster::await_workers() const {
  for (std::size_t host = 1; spans_machines_ && host < hosts_.size(); ++host) {
    if (!retry(
            "the sshd of " + hosts_[host], [&] { return takes_ssh(addresses_[host]); },
            kLongestStart, std::chrono::seconds(2))) {
      fail<RuntimeError>("the host '", hosts_[host], "' has not started its sshd");
    }
  }
}

Command Cluster::launch_command() const {
  Words words{own_program().replace_filename("abele-launch"), "--num-instances",
              std::to_string(ranks_)};
  // The folder must exist on every host.
  Command command{.folder = "/"};
  if (spans_machines_) {
    words.insert(words.end(), {"--hosts", absl::StrJoin(addresses_, ",")});
    command.variables = {{"OMPI_MCA_btl_tcp_if_include", config_.network_interface},
                         {"OMPI_MCA_oob_tcp_if_include", config_.network_interface},
                         // Only the master is known to have a key to the others.
                         {"OMPI_MCA_plm_rsh_no_tree_spawn", "1"}};
  }
  if (!config_.mpi_options.empty()) {
    words.push_back("--mpi-global-args=" + config_.mpi_options);
    // Otherwise one process would be started without mpirun.
    if (!spans_machines_) words.emplace_back("--hosts=localhost");
  }
  if (config_.log_level < kInfoLevel) words.emplace_back("--verbose");
  words.insert(words.end(), {"--", own_program(), "rank"});
  for (std::size_t host = 0; host < hosts_.size(); ++host)
    words.insert(words.end(), ranks_on(host), channel_of(host));
  command.words = words;
  return command;
}

}  // namespace abele::job
