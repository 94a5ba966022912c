#include "runtime/job/variables.h"

#include <algorithm>
#include <string_view>

#include <unistd.h>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "runtime/job/python_text.h"

namespace abele::job {
namespace {

/// Linux's limit, less some room for the name.
constexpr std::size_t kLongestVariable = 131000;

/// The variables that mpirun is told to give the ranks.
Words exported_by(const std::string& mpi_options) {
  const Words words = absl::StrSplit(mpi_options, absl::ByAnyChar(" '\""), absl::SkipEmpty());
  Words names;
  for (std::size_t i = 1; i < words.size(); ++i) {
    if (words[i - 1] == "-x") names.push_back(words[i].substr(0, words[i].find('=')));
  }
  return names;
}

Variables own_variables() {
  Variables variables;
  for (char** place = environ; *place != nullptr; ++place) {
    const std::string_view entry = *place;
    const std::size_t sign = entry.find('=');
    if (sign != std::string_view::npos)
      variables.emplace(entry.substr(0, sign), entry.substr(sign + 1));
  }
  return variables;
}

Json groups_of(const Config& config) {
  Json fields{{"instance_groups", Json::array()}, {"current_instance_group_hosts", Json::array()}};
  for (const auto& [name, type, hosts] : config.groups) {
    fields["instance_groups"].push_back(name);
    fields["instance_groups_dict"][name] = {
        {"instance_group_name", name}, {"instance_type", type}, {"hosts", hosts}};
    if (name == config.current_group) fields["current_instance_group_hosts"] = hosts;
  }
  return fields;
}

/// What has both a variable of its own and a key in SM_TRAINING_ENV.
Json common_fields(const Config& config) {
  const Layout& layout = config.layout;
  Json fields{{"model_dir", layout.model},
              {"input_dir", layout.input},
              {"input_config_dir", layout.config},
              {"output_dir", layout.output},
              {"output_data_dir", layout.output_data},
              {"output_intermediate_dir", layout.intermediate},
              {"input_data_config", config.channels},
              {"resource_config", config.resources},
              {"hosts", config.hosts},
              {"current_host", config.current_host},
              {"network_interface_name", config.network_interface},
              {"num_cpus", config.cpus},
              {"num_gpus", config.gpus},
              {"num_neurons", 0},
              {"current_instance_type", config.instance_type},
              {"current_instance_group", config.current_group},
              {"distribution_instance_groups", config.distribution_groups},
              {"is_hetero", config.current_group != kDefaultGroup},
              {"user_entry_point", config.program},
              {"module_name", module_name(config)},
              {"module_dir", config.submit_directory.value_or(layout.code)},
              {"framework_module", config.driver ? Json(*config.driver) : Json()},
              {"log_level", config.log_level}};
  fields.update(groups_of(config));
  return fields;
}

}  // namespace

std::string module_name(const Config& config) {
  return std::string(absl::StripSuffix(config.program, ".py"));
}

Words user_arguments(const Config& config) {
  Words words;
  for (const auto& [key, value] : config.hyperparameters.items()) {
    const auto letters =
        std::ranges::count_if(key, [](char byte) { return (byte & 0xC0) != 0x80; });
    words.insert(words.end(), {(letters == 1 ? "-" : "--") + key, argument_text(value)});
  }
  return words;
}

Variables user_variables(const Config& config, const Cluster& cluster) {
  Variables variables = own_variables();
  const auto set = [&](const std::string& name, const Json& value) {
    variables["SM_" + absl::AsciiStrToUpper(name)] = variable_text(value);
  };
  Json view = common_fields(config);
  for (const auto& [name, value] : view.items()) set(name, value);

  Json folders = Json::object();
  Words channels;
  for (const auto& [name, fields] : config.channels.items()) {
    channels.push_back(name);
    set("channel_" + name, folders[name] = config.layout.channels / name);
  }
  for (const auto& [key, value] : config.hyperparameters.items()) set("hp_" + key, value);
  set("channels", channels);
  set("hps", config.hyperparameters);
  set("user_args", user_arguments(config));
  set("framework_params", config.framework_parameters);
  view.update({{"hyperparameters", config.hyperparameters},
               {"additional_framework_parameters", config.framework_parameters},
               {"channel_input_dirs", folders},
               {"job_name", config.job_name},
               {"master_hostname", cluster.master()},
               {"is_master", cluster.master() == config.current_host}});
  set("training_env", view);

  for (const auto& [name, value] : cluster.variables()) variables[name] = value;
  variables.emplace("ABELE_RESUME_DIR", config.layout.checkpoints);
  variables.emplace("PYTHONUNBUFFERED", "1");
  std::string& path = variables["PYTHONPATH"];
  path = config.layout.code.string() + (path.empty() ? "" : ":") + path;
  for (const std::string& name : exported_by(config.mpi_options)) variables.erase(name);
  if (variables["SM_TRAINING_ENV"].size() > kLongestVariable) {
    fail<ValueError>((config.layout.config / kHyperparametersFile).string(),
                     " is too large for a variable of the environment, which holds ",
                     kLongestVariable, " bytes");
  }
  return variables;
}

}  // namespace abele::job
