#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "runtime/files/json.h"
#include "runtime/job/child.h"

namespace abele::job {

using runtime::Json;

/// Where things lie under a host's base folder.
struct Layout {
  explicit Layout(const std::filesystem::path& base) : base(base) {}
  /// SAGEMAKER_BASE_DIR, or else /opt/ml.
  static Layout of_this_host();

  std::filesystem::path base;
  std::filesystem::path input = base / "input";
  std::filesystem::path config = input / "config";
  std::filesystem::path channels = input / "data";
  std::filesystem::path code = base / "code";
  std::filesystem::path model = base / "model";
  std::filesystem::path checkpoints = base / "checkpoints";
  std::filesystem::path output = base / "output";
  std::filesystem::path output_data = output / "data";
  std::filesystem::path intermediate = output / "intermediate";
};

struct InstanceGroup {
  std::string name;
  std::string instance_type;
  Words hosts;
};

/// What the three files and the environment say of a job, checked.
struct Config {
  Layout layout;

  /// The user's, decoded, and those that begin with "sagemaker_" and are not the launcher's own.
  Json hyperparameters = Json::object();
  Json framework_parameters = Json::object();
  /// As the files have them.
  Json resources;
  Json channels;

  std::string job_name;
  std::string program;
  /// "module:function", which then runs in place of the program.
  std::optional<std::string> driver;
  std::optional<std::string> submit_directory;
  std::int64_t log_level = 0;

  Words hosts;
  std::string current_host;
  std::string network_interface;
  std::string instance_type;
  std::string current_group;
  std::vector<InstanceGroup> groups;
  Words distribution_groups;

  std::int64_t cpus = 0;
  std::int64_t gpus = 0;
  std::int64_t processes_per_host = 1;
  std::optional<std::int64_t> processes;
  std::string mpi_options;
};

inline constexpr const char* kHyperparametersFile = "hyperparameters.json";
inline constexpr const char* kResourcesFile = "resourceconfig.json";
inline constexpr const char* kChannelsFile = "inputdataconfig.json";
/// Of Python's logging.
inline constexpr std::int64_t kInfoLevel = 20;
inline constexpr const char* kDefaultGroup = "homogeneousCluster";

/// Throws ValueError, which names the file and the key.
Config read_config(const Layout& layout);

}  // namespace abele::job
