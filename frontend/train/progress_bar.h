#pragma once

#include <memory>

#include "abele/train/callback.h"

namespace abele::train::detail {

std::shared_ptr<Callback> create_progress_bar();

}  // namespace abele::train::detail
