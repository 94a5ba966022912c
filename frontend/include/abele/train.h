#pragma once

// The loop around an optimizer's step: data, validation, logs and checkpoints.

#include "abele/train/callback.h"
#include "abele/train/checkpoint.h"
#include "abele/train/data.h"
#include "abele/train/early_stopping.h"
#include "abele/train/model_checkpoint.h"
#include "abele/train/trainer.h"
