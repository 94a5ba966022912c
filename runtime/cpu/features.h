#pragma once

#include "runtime/executable.h"

namespace abele::runtime::cpu {

/// Throws RuntimeError, naming what is missing, unless this CPU can run code made for `target`.
void require_features(const Target& target);

}  // namespace abele::runtime::cpu
