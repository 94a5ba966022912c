#include "runtime/job/config.h"

#include <algorithm>
#include <fstream>
#include <iterator>
#include <set>
#include <span>
#include <string_view>
#include <utility>

#include <sched.h>

#include "abele/replication.h"
#include "absl/strings/ascii.h"
#include "runtime/environment.h"
#include "runtime/fail.h"
#include "runtime/job/descriptor.h"
#include "runtime/job/python_text.h"
#include "runtime/parse_number.h"

namespace abele::job {
namespace {

namespace fs = std::filesystem;
using runtime::environment;

bool has_zero_byte(const std::string& text) { return text.find('\0') != std::string::npos; }

/// A JSON object, or one within it, and how messages name it.
class Section {
 public:
  Section(Json fields, std::string place) : fields_(std::move(fields)), place_(std::move(place)) {}

  /// A file that is absent says nothing.
  static Section in_file(const fs::path& path) {
    if (!fs::exists(fs::symlink_status(path))) return {Json::object(), path.string() + ": "};
    std::ifstream file(path);
    checked(file && !fs::is_directory(path) ? 0 : -1, "read " + path.string());
    const std::string text(std::istreambuf_iterator<char>(file), {});
    return {runtime::parse_json_object(std::as_bytes(std::span(text)), path.string()),
            path.string() + ": "};
  }

  const Json& fields() const { return fields_; }
  void decode() {
    for (Json& value : fields_) value = decoded(value);
  }

  template <typename... Parts>
  void require(bool condition, const std::string& key, const Parts&... problem) const {
    if (!condition) fail<ValueError>(place_, Json(key).dump(), " ", problem...);
  }

  Section child(const std::string& key, const Json& value) const {
    require(value.is_object(), key, "must be an object, not ", value.dump());
    return {value, join(place_, "in ", Json(key).dump(), ", ")};
  }

  /// Null counts as absent.
  std::optional<Json> find(const std::string& key, bool (Json::*fits)() const noexcept,
                           const char* kind) const {
    const auto found = fields_.find(key);
    if (found == fields_.end() || found->is_null()) return std::nullopt;
    require(((*found).*fits)(), key, "must be ", kind, ", not ", found->dump());
    return std::make_optional(*found);
  }

  std::optional<std::string> text(const std::string& key) const {
    const std::optional<Json> value = find(key, &Json::is_string, "text");
    return value ? std::optional(checked_text(key, *value)) : std::nullopt;
  }

  std::string needed_text(const std::string& key) const {
    const std::string value = text(key).value_or("");
    require(!value.empty(), key, "is missing");
    return value;
  }

  Words names(const std::string& key) const {
    Words names;
    for (const Json& name : find(key, &Json::is_array, "a list").value_or(Json::array())) {
      require(name.is_string() && !name.get<std::string>().empty(), key, "must list names, not ",
              name.dump());
      require(std::ranges::count(names, name.get<std::string>()) == 0, key, "lists ", name.dump(),
              " twice");
      names.push_back(checked_text(key, name));
    }
    return names;
  }

  /// Python's clients write "True" for it too.
  bool flag(const std::string& key) const {
    const Json value = fields_.value(key, Json());
    if (value == "True" || value == "False") return value == "True";
    return find(key, &Json::is_boolean, "true or false") == std::make_optional(Json(true));
  }

  std::optional<std::int64_t> count(const std::string& key, std::int64_t least) const {
    const std::optional<Json> value = find(key, &Json::is_number_integer, "a whole number");
    if (!value) return std::nullopt;
    require(*value >= least && *value <= Replication::kMaxTotal, key, "must lie between ", least,
            " and ", Replication::kMaxTotal, ", but is ", value->dump());
    return value->get<std::int64_t>();
  }

  /// It becomes part of the name of an environment variable.
  void require_name(const std::string& key) const {
    require(!key.empty() && key.find('=') == std::string::npos && !has_zero_byte(key), key,
            "cannot be a name");
  }

 private:
  std::string checked_text(const std::string& key, const std::string& text) const {
    require(!has_zero_byte(text), key, "has a zero byte");
    return text;
  }

  Json fields_;
  std::string place_;
};

std::int64_t count_gpus() {
  std::error_code ignored;
  return std::ranges::count_if(fs::directory_iterator("/dev", ignored), [](const fs::path& device) {
    const std::string name = device.filename();
    constexpr std::string_view kStem = "nvidia";
    return name.starts_with(kStem) && runtime::parse_number<unsigned>(name.substr(kStem.size()));
  });
}

std::int64_t count_cpus() {
  cpu_set_t usable;
  return sched_getaffinity(0, sizeof usable, &usable) == 0 ? CPU_COUNT(&usable)
                                                           : sysconf(_SC_NPROCESSORS_ONLN);
}

void sort_hyperparameters(const Section& file, Config& config) {
  const std::set<std::string_view> consumed{"sagemaker_program",
                                            "sagemaker_submit_directory",
                                            "sagemaker_container_log_level",
                                            "sagemaker_job_name",
                                            "sagemaker_region",
                                            "sagemaker_s3_output",
                                            "sagemaker_enable_cloudwatch_metrics",
                                            "_tuning_objective_metric",
                                            "default_user_module_name"};
  for (const auto& [key, value] : file.fields().items()) {
    if (consumed.contains(key)) continue;
    file.require_name(key);
    file.require(!has_zero_byte(argument_text(value)), key, "has a zero byte");
    (key.starts_with("sagemaker_") ? config.framework_parameters : config.hyperparameters)[key] =
        value;
  }
  file.require(config.hyperparameters.value("backend", Json()) != "nccl" || config.gpus > 0,
               "backend", "is nccl, which needs a GPU, and this host has none; gloo runs on CPUs");
}

void read_program(const Section& file, Config& config) {
  config.driver = environment("SAGEMAKER_TRAINING_MODULE");
  const std::optional<std::string> given = environment("SAGEMAKER_PROGRAM");
  config.program = given ? *given : file.text("sagemaker_program").value_or("");
  file.require(!config.program.empty() || config.driver, "sagemaker_program",
               "is missing, and SAGEMAKER_PROGRAM is not set");
  config.submit_directory = file.text("sagemaker_submit_directory");
  if (!config.submit_directory) config.submit_directory = environment("SAGEMAKER_SUBMIT_DIRECTORY");
  const Json name = file.fields().value("sagemaker_job_name", Json());
  config.job_name =
      name.is_null() ? environment("TRAINING_JOB_NAME").value_or("") : argument_text(name);
  config.log_level = file.count("sagemaker_container_log_level", 0).value_or(kInfoLevel);
}

void read_distribution(const Section& file, Config& config) {
  constexpr const char* kGroups = "sagemaker_distribution_instance_groups";
  config.distribution_groups = file.names(kGroups);
  for (const std::string& name : config.distribution_groups) {
    file.require(std::ranges::count(config.groups, name, &InstanceGroup::name) > 0, kGroups,
                 "lists '", name, "', which is no instance group");
  }
  const bool has_mpi = file.flag("sagemaker_mpi_enabled");
  if (has_mpi || file.flag("sagemaker_torch_distributed_enabled")) {
    config.processes_per_host = std::max<std::int64_t>(config.gpus, 1);
  }
  if (!has_mpi) return;
  config.processes_per_host =
      file.count("sagemaker_mpi_num_of_processes_per_host", 1).value_or(config.processes_per_host);
  config.processes = file.count("sagemaker_mpi_num_processes", 1);
  config.mpi_options = file.text("sagemaker_mpi_custom_mpi_options").value_or("");
}

void read_groups(const Section& file, Config& config) {
  constexpr const char* kGroups = "instance_groups";
  for (const Json& fields : file.find(kGroups, &Json::is_array, "a list").value_or(Json::array())) {
    const Section group = file.child(kGroups, fields);
    config.groups.push_back({group.needed_text("instance_group_name"),
                             group.text("instance_type").value_or(config.instance_type),
                             group.names("hosts")});
    for (const std::string& host : config.groups.back().hosts) {
      group.require(std::ranges::count(config.hosts, host) > 0, "hosts", "lists '", host,
                    "', which the job lacks");
    }
  }
  if (config.groups.empty())
    config.groups.push_back({config.current_group, config.instance_type, config.hosts});
}

void read_resources(const Section& file, Config& config) {
  config.resources = file.fields();
  config.hosts = file.names("hosts");
  file.require(!config.hosts.empty(), "hosts", "is missing");
  config.current_host = file.needed_text("current_host");
  file.require(std::ranges::count(config.hosts, config.current_host) > 0, "current_host", "is '",
               config.current_host, "', which is not among the hosts");
  config.network_interface = file.text("network_interface_name").value_or("eth0");
  // Open MPI puts it into a command line for ssh.
  const auto is_plain = [](char c) {
    return absl::ascii_isalnum(c) || c == '.' || c == '_' || c == '-';
  };
  file.require(
      !config.network_interface.empty() && std::ranges::all_of(config.network_interface, is_plain),
      "network_interface_name", "is not the name of an interface");
  config.instance_type =
      file.text("current_instance_type").value_or(config.gpus > 0 ? "local_gpu" : "local");
  config.current_group = file.text("current_group_name").value_or(kDefaultGroup);
  read_groups(file, config);
}

void read_channels(const Section& file, Config& config) {
  config.channels = file.fields();
  for (const auto& [name, fields] : file.fields().items()) {
    file.require_name(name);
    file.require(name.find('/') == std::string::npos && name != "." && name != "..", name,
                 "cannot name a folder");
    const Section channel = file.child(name, fields);
    const std::string mode = channel.text("TrainingInputMode").value_or("File");
    channel.require(mode == "File" || mode == "FastFile", "TrainingInputMode", "is '", mode,
                    "', but only File and FastFile are supported");
  }
}

}  // namespace

Layout Layout::of_this_host() {
  return Layout(
      (fs::absolute(environment("SAGEMAKER_BASE_DIR").value_or("/opt/ml")) / "").parent_path());
}

Config read_config(const Layout& layout) {
  if (!fs::is_directory(layout.config)) {
    fail<ValueError>("there is no folder ", layout.config.string(),
                     "; outside a container, use abele-job local");
  }
  Config config{.layout = layout, .cpus = count_cpus(), .gpus = count_gpus()};
  const fs::path resources = layout.config / kResourcesFile;
  read_resources(fs::exists(resources)
                     ? Section::in_file(resources)
                     : Section({{"current_host", "algo-1"}, {"hosts", {"algo-1"}}}, ""),
                 config);
  read_channels(Section::in_file(layout.config / kChannelsFile), config);
  Section hyperparameters = Section::in_file(layout.config / kHyperparametersFile);
  hyperparameters.decode();
  sort_hyperparameters(hyperparameters, config);
  read_program(hyperparameters, config);
  read_distribution(hyperparameters, config);
  return config;
}

}  // namespace abele::job
