#pragma once

#include <memory>
#include <string_view>

#include "runtime/device.h"

namespace abele::runtime::cpu {

/// Loads a shared object from memory. It touches no disk and keeps no file open.
std::unique_ptr<CodeUnit> load_shared_object(std::string_view code);

}  // namespace abele::runtime::cpu
