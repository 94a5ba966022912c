#pragma once

#include <memory>

#include <pybind11/pybind11.h>

#include "abele/train/callback.h"

namespace abele::python {

/// Calls the functions that `hooks` has under the names of a Callback's methods, without the
/// Trainer. "state_key" and "saves_checkpoints" are plain values.
std::shared_ptr<train::Callback> callback_of(const pybind11::dict& hooks);

}  // namespace abele::python
