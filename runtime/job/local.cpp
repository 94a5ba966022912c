// Plays the platform's part: a base folder and a launcher for each host, and archives at the end.

#include <algorithm>
#include <csignal>
#include <deque>
#include <fstream>
#include <random>
#include <vector>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "runtime/fail.h"
#include "runtime/job/commands.h"
#include "runtime/job/config.h"
#include "runtime/job/descriptor.h"
#include "runtime/job/local_archives.h"
#include "runtime/job/local_flags.h"
#include "runtime/job/sources.h"
#include "runtime/job/stop.h"

namespace abele::job {
namespace {

namespace fs = std::filesystem;
using runtime::quote_json;

/// For hosts to notice by themselves that another has failed.
constexpr std::chrono::seconds kFailureGrace{5};

/// Makes sure that the folder is a job's, and that no other runs in it while the result is open.
Descriptor claim(const fs::path& folder) {
  const fs::path mark = folder / kLocalMark;
  if (fs::exists(folder) && !fs::is_directory(folder))
    fail<ValueError>(folder.string(), " is not a folder");
  fs::create_directories(folder);
  if (!fs::is_empty(folder) && !fs::exists(mark)) {
    fail<ValueError>(folder.string(), " is not empty, and is not the folder of an earlier job");
  }
  // The hosts inherit it, as they may still be saving when this process is killed.
  Descriptor file(
      checked(open(mark.c_str(), O_RDWR | O_CREAT, DEFFILEMODE), "write " + mark.string()));
  if (flock(file.get(), LOCK_EX | LOCK_NB) != 0)
    fail<RuntimeError>("a job is running in ", folder.string());
  return file;
}

std::string random_suffix() {
  constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyz0123456789";
  std::random_device random;
  std::string suffix(5, ' ');
  for (char& letter : suffix) letter = kLetters[random() % kLetters.size()];
  return suffix;
}

bool is_compiled(const fs::path& program) {
  std::string start(4, ' ');
  std::ifstream(program).read(start.data(), std::ssize(start));
  return start == "\177ELF";
}

Json hyperparameters_of(const LocalFlags& flags) {
  const bool is_alone = flags.source.empty();
  const fs::path source = fs::absolute(is_alone ? flags.program : flags.source);
  if (!fs::exists(source)) fail<ValueError>("there is no ", source.string());
  // As a client would, this encodes what is meant to be text.
  Json fields;
  if (is_alone && is_compiled(source)) {
    // It stays where it is, as it may find its libraries by a relative path.
    fields["sagemaker_program"] = quote_json(source.string());
  } else {
    fields["sagemaker_program"] = quote_json(is_alone ? source.filename().string() : flags.program);
    fields["sagemaker_submit_directory"] = quote_json(source.string());
  }
  if (flags.processes_per_host > 1) {
    fields["sagemaker_mpi_enabled"] = "true";
    fields["sagemaker_mpi_num_of_processes_per_host"] = std::to_string(flags.processes_per_host);
  }
  for (const auto& [key, value] : flags.hyperparameters) {
    // This throws for what is not UTF-8.
    quote_json(join(key, "=", value));
    fields[key] = value;
  }
  return fields;
}

void write_json(const fs::path& path, const Json& fields) {
  std::ofstream file(path);
  checked((file << fields.dump(2) << '\n' << std::flush) ? 0 : -1, "write " + path.string());
}

class LocalJob {
 public:
  explicit LocalJob(const LocalFlags& flags)
      : flags_(flags),
        hyperparameters_(hyperparameters_of(flags)),
        shared_(fs::absolute(flags.folder.empty() ? "." : flags.folder)) {
    for (const auto& [name, folder] : flags.channels) {
      if (name.find('/') != std::string::npos || name == "." || name == "..")
        fail<ValueError>("a channel cannot be called '", name, "'");
      if (!fs::is_directory(folder))
        fail<ValueError>("the channel '", name, "' needs a folder, and '", folder, "' is none");
    }
    for (int host = 1; host <= flags.hosts; ++host)
      hosts_.push_back(join("algo-", host, "-", random_suffix()));
    std::ranges::sort(hosts_);
  }

  int run() {
    const Descriptor claimed = claim(shared_.base);
    fs::create_directories(shared_.model);
    fs::create_directories(shared_.checkpoints);
    require_inputs_stay();
    require_same_job();
    std::vector<Layout> layouts;
    layouts.reserve(hosts_.size());
    for (std::size_t host = 0; host < hosts_.size(); ++host) layouts.push_back(lay_out(host));
    const int status = run_hosts();
    pack_results(shared_, layouts);
    return status;
  }

 private:
  void require_inputs_stay() const {
    Words inputs{flags_.source.empty() ? flags_.program : flags_.source};
    for (const auto& [name, folder] : flags_.channels) inputs.push_back(folder);
    for (std::size_t host = 0; host < hosts_.size(); ++host) {
      for (const fs::path& renewed : {layout_of(host).input, layout_of(host).code}) {
        for (const std::string& input : inputs) {
          if (is_inside(fs::absolute(input), renewed))
            fail<ValueError>(input, " lies in ", renewed.string(), ", which each run makes anew");
        }
      }
    }
  }

  /// With the checkpoints of another, a job might end at once and pass off that one's results.
  void require_same_job() const {
    Json settings{{"hyperparameters", hyperparameters_}};
    for (const auto& [name, folder] : flags_.channels)
      settings["channels"][name] = fs::canonical(folder);
    const fs::path record = shared_.base / "settings.json";
    const bool is_same =
        Json::parse(std::ifstream(record), nullptr, /*allow_exceptions=*/false) == settings;
    if (!is_same && !flags_.resumes && !fs::is_empty(shared_.checkpoints)) {
      fail<ValueError>(shared_.base.string(),
                       " has the checkpoints of a job with other settings; give --resume to go on "
                       "from them, or another --dir");
    }
    write_json(record, settings);
  }

  Layout layout_of(std::size_t host) const {
    return Layout(shared_.base / join("host-", host + 1));
  }

  Layout lay_out(std::size_t host) const {
    Layout layout = layout_of(host);
    for (const fs::path& path : {layout.input, layout.code}) fs::remove_all(path);
    for (const fs::path& path : {layout.config, layout.channels, layout.output})
      fs::create_directories(path);
    for (const fs::path& link : {layout.model, layout.checkpoints}) {
      if (!fs::is_symlink(link)) fs::create_directory_symlink(".." / link.filename(), link);
    }
    Json channels = Json::object();
    for (const auto& [name, folder] : flags_.channels) {
      fs::create_directory_symlink(fs::absolute(folder), layout.channels / name);
      channels[name] = {{"TrainingInputMode", "File"}};
    }
    write_json(layout.config / kChannelsFile, channels);
    write_json(layout.config / kHyperparametersFile, hyperparameters_);
    write_json(
        layout.config / kResourcesFile,
        {{"current_host", hosts_[host]}, {"hosts", hosts_}, {"network_interface_name", "lo"}});
    return layout;
  }

  int run_hosts() const {
    std::string addresses;
    for (const std::string& host : hosts_) addresses += host + "=127.0.0.1,";
    std::deque<Child> launchers;
    for (std::size_t host = 0; host < hosts_.size(); ++host) {
      launchers.emplace_back(Command{{own_program(), "train"},
                                     {{"SAGEMAKER_BASE_DIR", layout_of(host).base},
                                      {"SAGEMAKER_PROGRAM", ""},
                                      {"SAGEMAKER_TRAINING_MODULE", ""},
                                      {"ABELE_RESUME_DIR", layout_of(host).checkpoints},
                                      {"TRAINING_JOB_NAME", "local-" + hosts_.front()},
                                      {"ABELE_JOB_ADDRESSES", addresses}}});
    }
    int status = 0;
    Clock::time_point deadline = Clock::time_point::max();
    for (bool is_running = true; is_running;) {
      await({});
      is_running = false;
      for (Child& launcher : launchers) {
        const std::optional<int> own = launcher.status();
        is_running |= !own;
        if (own.value_or(0) != 0 && (status == 0 || status == kStopped)) {
          status = own.value_or(0);
          if (status != kStopped) deadline = Clock::now() + kFailureGrace;
        }
        // A host may be waiting for one that failed before its ranks began.
        if (Clock::now() > deadline) launcher.signal(SIGKILL);
        if (is_asked_to_stop()) launcher.signal(SIGTERM);
      }
    }
    return status;
  }

  const LocalFlags& flags_;
  Json hyperparameters_;
  /// The model and the checkpoints, which all hosts share.
  Layout shared_;
  Words hosts_;
};

}  // namespace

int run_locally(const Words& arguments) { return LocalJob(parse_local_flags(arguments)).run(); }

}  // namespace abele::job
