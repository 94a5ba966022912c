#pragma once

// Optimizers, and schedules for their learning rates.

#include "abele/optim/lora_pro.h"
#include "abele/optim/optimizer.h"
#include "abele/optim/rules.h"
#include "abele/optim/schedules.h"
