#include "runtime/launch/mpirun.h"

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <string_view>

#include <unistd.h>

#include "absl/strings/str_join.h"
#include "runtime/environment.h"
#include "runtime/launch/process.h"
#include "runtime/launch/slots.h"
#include "runtime/parse_number.h"

namespace abele::launch {
namespace {

// Longer than the ranks take to end their commands.
constexpr std::chrono::seconds kMpirunGrace{6};

// Holds a process id. It is not forwarded, so only the ranks on this host see it.
constexpr const char* kKeeperVariable = "_ABELE_MPIRUN_KEEPER";

constexpr std::string_view kRankMarker = "+as-rank";
// mpirun acts on words such as ":" and "--mca" even among a program's arguments, so each gets this
// in front. They reach other hosts through Open MPI's daemons, and meet no shell.
constexpr char kShield = '+';

// The beginnings of the environment's entries that other hosts get.
constexpr std::array kForwarded{"ABELE_",           "DNNL_", "GOMP_",   "LANG=", "LC_",
                                "LD_LIBRARY_PATH=", "OMP_",  "ONEDNN_", "PATH=", "PYTHON",
                                "VIRTUAL_ENV="};

// Through the environment, so that the user's own settings and --mpi-global-args win.
void set_defaults() {
  const auto set_default = [](const char* name, const char* value) { setenv(name, value, 0); };
  set_default("OMPI_ALLOW_RUN_AS_ROOT", "1");
  set_default("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1");
  set_default("OMPI_MCA_rmaps_base_oversubscribe", "1");
  // A process has many threads, and takes its share of the cores by itself.
  set_default("OMPI_MCA_hwloc_base_binding_policy", "none");
}

// Such as "a:2,b:1".
std::string slots(const Flags& flags) {
  const std::int64_t hosts = std::ssize(flags.hosts);
  Words entries;
  for (std::int64_t host = 0; host < hosts; ++host) {
    entries.push_back(join(flags.hosts[host], ":", ranks_on(host, hosts, flags.instances)));
  }
  return absl::StrJoin(entries, ",");
}

void forward_environment(Words& command) {
  for (char** place = environ; *place != nullptr; ++place) {
    const std::string_view entry = *place;
    if (std::ranges::any_of(kForwarded, [&](auto start) { return entry.starts_with(start); })) {
      command.insert(command.end(), {"-x", std::string(entry.substr(0, entry.find('=')))});
    }
  }
}

}  // namespace

int run_mpirun(const Flags& flags, const Words& arguments) {
  set_defaults();
  setenv(kKeeperVariable, std::to_string(getpid()).c_str(), 1);
  // Called by its full path, mpirun would put its own folder first on every rank's PATH.
  Words command{"mpirun", "-n", std::to_string(flags.instances)};
  if (!flags.hosts.empty()) command.insert(command.end(), {"--host", slots(flags)});
  forward_environment(command);
  command.insert(command.end(), flags.mpirun_arguments.begin(), flags.mpirun_arguments.end());
  command.push_back(std::filesystem::read_symlink("/proc/self/exe"));
  command.emplace_back(kRankMarker);
  for (const std::string& argument : arguments) command.push_back(kShield + argument);

  if (flags.verbose) say(absl::StrJoin(command, " "));
  const auto mpirun = [&] {
    return become(command, ". Several instances, or other hosts, need Open MPI (openmpi-bin).");
  };
  // A second signal would make mpirun quit at once, and leave its files behind.
  const Supervision supervision{
      .signal_when_orphaned = SIGTERM, .grace = kMpirunGrace, .relay = Relay::kFromParent};
  const Ending ending = supervise(supervision, mpirun);
  if (ending.overdue) say("mpirun did not end the job and was killed; a host may be out of reach");
  return ending.exit_status();
}

void limit_rest_of_job() {
  const std::string text = runtime::environment(kKeeperVariable).value_or("");
  if (const std::optional keeper = runtime::parse_number<pid_t>(text)) {
    start_grace_of_parent(*keeper);
  }
}

std::optional<Words> unwrap_arguments(const Words& arguments) {
  if (arguments.empty() || arguments[0] != kRankMarker) return std::nullopt;
  Words unwrapped(arguments.begin() + 1, arguments.end());
  for (std::string& word : unwrapped) word.erase(0, 1);
  return unwrapped;
}

}  // namespace abele::launch
