// A checkpoint is a safetensors file, with JSON and a checksum in its metadata.

#include "frontend/train/checkpoint_file.h"

#include <algorithm>
#include <system_error>
#include <tuple>
#include <utility>
#include <vector>

#include "frontend/nn/stored_models.h"
#include "frontend/train/json_values.h"
#include "runtime/parse_number.h"
#include "runtime/session/called_at.h"

namespace abele::train {
namespace detail {
namespace {

namespace fs = std::filesystem;
using nn::detail::kChecksumKey;

/// What this release writes, and the newest that it reads.
constexpr int kVersion = 1;
constexpr const char* kVersionKey = "abele.checkpoint_version";
constexpr const char* kStateKey = "abele.trainer";

Json from_metrics(const Metrics& metrics) {
  Json values = Json::object();
  for (const auto& [name, value] : metrics) values[name] = from_double(value);
  return values;
}

Metrics to_metrics(const Json& values) {
  Metrics metrics;
  for (const auto& [name, value] : values.items()) metrics.emplace(name, to_double(value));
  return metrics;
}

Json from_hyperparameters(const Hyperparameters& hyperparameters) {
  Json values = Json::object();
  for (const auto& [name, value] : hyperparameters) {
    const auto* real = std::get_if<double>(&value);
    values[name] = real != nullptr
                       ? from_double(*real)
                       : std::visit([](const auto& plain) { return Json(plain); }, value);
  }
  return values;
}

Hyperparameter to_hyperparameter(const Json& value) {
  if (value.is_boolean()) return value.get<bool>();
  if (value.is_number_integer()) return value.get<std::int64_t>();
  if (value.is_string()) return value.get<std::string>();
  return to_double(value);
}

Json encode(const Checkpoint& checkpoint) {
  const Progress& progress = checkpoint.progress;
  return {{"weights_only", checkpoint.is_weights_only},
          {"epoch", progress.epoch},
          {"epoch_finished", progress.is_epoch_finished},
          {"step", progress.step},
          {"step_in_epoch", progress.step_in_epoch},
          {"step_finished", progress.is_step_finished},
          {"samples_in_epoch", progress.samples_in_epoch},
          {"validated_step", progress.validated_step},
          {"validation_extra", progress.is_validation_extra},
          {"shuffle_seed", progress.shuffle_seed},
          {"metrics", from_metrics(progress.metrics)},
          {"epoch_sums", from_metrics(progress.epoch_sums)},
          {"hyperparameters", from_hyperparameters(checkpoint.hyperparameters)},
          {"callbacks", checkpoint.callbacks}};
}

Checkpoint decode_state(const Json& state) {
  Checkpoint checkpoint{.is_weights_only = state.at("weights_only"),
                        .progress = {.epoch = state.at("epoch"),
                                     .is_epoch_finished = state.at("epoch_finished"),
                                     .step = state.at("step"),
                                     .step_in_epoch = state.at("step_in_epoch"),
                                     .is_step_finished = state.at("step_finished"),
                                     .samples_in_epoch = state.at("samples_in_epoch"),
                                     .validated_step = state.at("validated_step"),
                                     .is_validation_extra = state.at("validation_extra"),
                                     .shuffle_seed = state.at("shuffle_seed"),
                                     .metrics = to_metrics(state.at("metrics")),
                                     .epoch_sums = to_metrics(state.at("epoch_sums"))},
                        .callbacks = state.at("callbacks").get<Metadata>()};
  for (const auto& [name, value] : state.at("hyperparameters").items()) {
    checkpoint.hyperparameters.emplace(name, to_hyperparameter(value));
  }
  return checkpoint;
}

/// The version comes first, since a later one may change all else.
Checkpoint decode(TensorFile file) {
  const auto version = file.metadata.find(kVersionKey);
  if (version == file.metadata.end())
    fail<ValueError>("it holds tensors and no state of a Trainer");
  const int number = runtime::parse_number<int>(version->second).value_or(0);
  if (number > kVersion) {
    fail<ValueError>("it has format version ", number, ", but this release reads versions up to ",
                     kVersion);
  }
  if (number < 1 || !file.metadata.contains(kChecksumKey) || !file.metadata.contains(kStateKey)) {
    fail<ValueError>("it is damaged: its metadata is not whole");
  }
  Checkpoint checkpoint = with_json(
      "it is damaged", [&] { return decode_state(Json::parse(file.metadata.at(kStateKey))); });
  checkpoint.arrays = std::move(file);
  return checkpoint;
}

Checkpoint read(const fs::path& path, bool verifies) {
  TensorFile file = load_tensors(path);
  return explained(path.string() + " cannot be read as a checkpoint: ", [&] {
    Checkpoint checkpoint = decode(std::move(file));
    if (verifies) nn::detail::verify_checksum(checkpoint.arrays);
    return checkpoint;
  });
}

}  // namespace

void write_checkpoint(const fs::path& path, const Checkpoint& checkpoint) {
  TensorFile file = checkpoint.arrays;
  file.metadata = {{kVersionKey, std::to_string(kVersion)},
                   {kStateKey, to_text(encode(checkpoint))}};
  file.metadata.emplace(kChecksumKey, nn::detail::checksum_of(file));
  // If this fails, so does the writing, which says why.
  std::error_code ignored;
  fs::create_directories(path.parent_path(), ignored);
  save_tensors(path, file.tensors, {.metadata = file.metadata});
}

}  // namespace detail

namespace fs = std::filesystem;

std::optional<fs::path> furthest_checkpoint(const fs::path& folder,
                                            const std::function<void(const std::string&)>& warn) {
  std::vector<std::string> problems;
  const auto attempt = [&](const fs::path& path, bool verifies) -> std::optional<Checkpoint> {
    try {
      return detail::read(path, verifies);
    } catch (const Error& error) {
      problems.emplace_back(error.what());
      return std::nullopt;
    }
  };

  std::vector<std::tuple<std::int64_t, bool, fs::file_time_type, fs::path>> candidates;
  std::error_code error;
  for (const auto& entry : fs::recursive_directory_iterator(folder, error)) {
    if (entry.path().extension() != ".ckpt" || entry.is_symlink()) continue;
    const std::optional<Checkpoint> found = attempt(entry.path(), /*verifies=*/false);
    if (!found || found->is_weights_only) continue;
    candidates.emplace_back(found->progress.step, found->progress.is_epoch_finished,
                            entry.last_write_time(), entry.path());
  }
  if (error && error != std::errc::no_such_file_or_directory) {
    fail<RuntimeError>("cannot read ", folder.string(), ": ", error.message());
  }
  std::ranges::sort(candidates, std::greater());
  for (const auto& candidate : candidates) {
    if (!attempt(std::get<fs::path>(candidate), /*verifies=*/true)) continue;
    if (warn) std::ranges::for_each(problems, warn);
    return std::get<fs::path>(candidate);
  }
  if (!problems.empty()) fail<ValueError>(problems.front());
  return std::nullopt;
}

Checkpoint read_checkpoint(const std::filesystem::path& path, Location where) {
  return abele::detail::called_at(where, [&] { return detail::read(path, /*verifies=*/true); });
}

}  // namespace abele::train
