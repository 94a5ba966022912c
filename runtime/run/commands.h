#pragma once

#include <string>

#include "abele/location.h"
#include "runtime/run/flags.h"

namespace abele::runner {

/// A line of this program would mean nothing to its user, so errors get none.
inline const Location kNowhere("", 0);

/// Each returns what to print.
std::string inspect(const Flags& flags);
std::string execute(const Flags& flags);

}  // namespace abele::runner
