#include "frontend/train/restoring.h"

#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "frontend/nn/stored_models.h"
#include "runtime/fail.h"

namespace abele::train::detail {
namespace {

namespace fs = std::filesystem;
using abele::detail::kNowhere;

std::string checkpoint_to_resume(const TrainerOptions& trainer, const FitOptions& fit) {
  if (trainer.resume_dir) {
    if (const auto furthest = furthest_checkpoint(*trainer.resume_dir, trainer.warn)) {
      if (fit.resume)
        trainer.warn(join("this run has come to ", furthest->string(), ", so ",
                          fit.resume->string(), " is passed over"));
      return *furthest;
    }
  }
  if (!fit.resume) return "";
  if (fit.resume->empty()) fail<ValueError>("the path to resume from is empty");
  if (!fs::is_directory(*fit.resume)) return *fit.resume;
  const std::optional<fs::path> furthest = furthest_checkpoint(*fit.resume, trainer.warn);
  if (!furthest)
    fail<ValueError>("there is no checkpoint to resume from in ", fit.resume->string(),
                     ", apart from any that hold only weights");
  return *furthest;
}

/// Both or neither.
void restore_arrays(const TrainerState& state, const TensorFile& arrays) {
  TensorFile own{.mappings = arrays.mappings};
  for (const auto& entry : arrays.tensors) {
    if (nn::detail::is_reserved(entry.first)) own.tensors.insert(entry);
  }
  std::vector<std::pair<nn::Parameter, nn::SharedArray>> before;
  for (const auto& [name, parameter] : state.optimizer_state.parameters_and_state()) {
    before.emplace_back(parameter, parameter.value());
  }
  NamedViews foreign = own.tensors;
  for (const auto& [name, parameter] : state.optimizer_state.parameters_and_state())
    foreign.erase(name);
  if (!foreign.empty()) {
    fail<ValueError>("it was written by another optimizer, or for other parameters: it has '",
                     foreign.begin()->first, "'");
  }
  state.optimizer_state.load(own, {}, kNowhere);
  try {
    state.model.load(arrays, {}, kNowhere);
  } catch (const Error&) {
    for (const auto& [parameter, value] : before) parameter.share_value(value);
    throw;
  }
}

void restore_hyperparameters(Trainer& trainer, Hyperparameters& given,
                             const Hyperparameters& stored) {
  for (const auto& [name, value] : stored) {
    if (given.emplace(name, value).first->second != value) {
      trainer.warn(join("the hyperparameter '", name, "' is not the checkpoint's"));
    }
  }
}

}  // namespace

void resume(Trainer& trainer, TrainerState& state, const FitOptions& options) {
  const fs::path path =
      trainer.broadcast(trainer.rank() == 0 ? checkpoint_to_resume(state.options, options) : "");
  if (path.empty()) return;
  const Checkpoint checkpoint = read_checkpoint(path, kNowhere);
  explained(join("cannot resume from ", path.string(), ": "), [&] {
    if (checkpoint.is_weights_only)
      fail<ValueError>("it holds only the weights, which Module.load reads");
    restore_arrays(state, checkpoint.arrays);
    for (const auto& [key, callback] : state.stateful_callbacks()) {
      const auto stored = checkpoint.callbacks.find(key);
      if (stored != checkpoint.callbacks.end()) callback->load_state(stored->second);
    }
  });
  restore_hyperparameters(trainer, state.options.hyperparameters, checkpoint.hyperparameters);
  state.progress = checkpoint.progress;
  state.resumed_from = fs::weakly_canonical(fs::absolute(path));
}

}  // namespace abele::train::detail
