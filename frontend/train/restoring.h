#pragma once

#include "frontend/train/trainer_state.h"

namespace abele::train::detail {

/// Restores the checkpoint that the options lead to, if any. All processes must call it.
void resume(Trainer& trainer, TrainerState& state, const FitOptions& options);

}  // namespace abele::train::detail
