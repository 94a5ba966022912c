#pragma once

#include "frontend/train/trainer_state.h"

// What a fit does before it compiles. Each is for all processes.
namespace abele::train::detail {

/// Puts the callbacks in their order, among those that the options imply.
void complete_callbacks(TrainerState& state);
/// Gives all processes the arrays and the order of samples of process 0.
void align_processes(TrainerState& state);
/// Settles where logs and checkpoints go, and starts the log.
void open_folders(TrainerState& state);

}  // namespace abele::train::detail
