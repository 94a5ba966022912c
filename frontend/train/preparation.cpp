#include "frontend/train/preparation.h"

#include <algorithm>
#include <filesystem>
#include <functional>
#include <iterator>
#include <string>
#include <utility>
#include <vector>

#include "abele/train/model_checkpoint.h"
#include "frontend/nn/stored_models.h"
#include "frontend/train/log_folder.h"
#include "frontend/train/progress_bar.h"
#include "frontend/train/resumption.h"
#include "runtime/fail.h"

namespace abele::train::detail {
namespace {

namespace fs = std::filesystem;

void align(const Peers& peers, const nn::Module& module) {
  const nn::NamedParameters all = module.parameters_and_state();
  TensorFile file;
  for (const auto& [name, parameter] : all) file.tensors.emplace(name, parameter.value().view);
  const std::string checksum = nn::detail::checksum_of(file);
  if (!peers.any(peers.broadcast(checksum) != checksum)) return;

  std::string layout;
  for (const auto& [name, view] : file.tensors)
    layout += join(name, to_string(view.dtype(), view.shape()));
  if (peers.any(peers.broadcast(layout) != layout))
    fail<ValueError>("the processes have different models");
  for (const auto& [name, parameter] : all) {
    const HostArray own(parameter.value());
    const std::string first =
        peers.broadcast({static_cast<const char*>(own.data()), own.byte_size()});
    parameter.set_value({first.data(), own.dtype(), own.shape()});
  }
}

}  // namespace

void complete_callbacks(TrainerState& state) {
  TrainerOptions& options = state.options;
  auto& callbacks = options.callbacks;
  std::vector<std::shared_ptr<Callback>> savers;
  std::ranges::copy_if(callbacks, std::back_inserter(savers), &Callback::saves_checkpoints);
  std::erase_if(callbacks, std::mem_fn(&Callback::saves_checkpoints));
  callbacks.insert(callbacks.end(), savers.begin(), savers.end());
  if (savers.empty() && options.enable_checkpointing) {
    CheckpointOptions newest_or_best;
    if (!state.has_validation) newest_or_best.monitor.reset();
    callbacks.push_back(std::make_shared<ModelCheckpoint>(newest_or_best));
  }
  if (options.progress_bar && state.replication.process() == 0) {
    callbacks.insert(callbacks.begin(), create_progress_bar());
  }
  if (options.resume_dir)
    callbacks.push_back(create_resumption(*options.resume_dir, options.resume_interval));
}

void align_processes(TrainerState& state) {
  if (state.replication.processes() == 1) return;
  align(state.peers, state.model);
  align(state.peers, state.optimizer_state);
  state.progress.shuffle_seed =
      std::stoull(state.peers.broadcast(std::to_string(state.progress.shuffle_seed)));
}

void open_folders(TrainerState& state) {
  const TrainerOptions& options = state.options;
  const bool is_first = state.replication.process() == 0;
  const fs::path root =
      fs::absolute(options.default_root_dir.value_or(".") / "").lexically_normal();
  if (const auto& logger = options.logger) {
    const fs::path folder =
        state.peers.broadcast(is_first ? claim_log_folder(*logger, root).string() : "");
    state.log_dir = folder;
    if (is_first) {
      write_hyperparameters(folder / "hparams.yaml", options.hyperparameters);
      state.log = std::make_unique<EventLog>(folder);
    }
  }
  state.checkpoint_dir = options.resume_dir.value_or(state.log_dir.value_or(root) / "checkpoints");
}

}  // namespace abele::train::detail
