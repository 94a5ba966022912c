#pragma once

#include <functional>
#include <memory>

#include "frontend/train/programs.h"

namespace abele::train::detail {

/// Asks for a program for each size of batch that `data` is known to need.
void plan_validation(const Data& data, const Reader& reader, Recipe& recipe);

/// The means of the figures over all that `reader` gives. If the last batch has a size that could
/// not be planned, `programs` are built again, with one more.
Metrics validate(const Data& data, std::unique_ptr<Reader> reader,
                 std::unique_ptr<Programs>& programs, const std::function<void()>& after_round,
                 const std::function<void()>& while_waiting, Location where);

}  // namespace abele::train::detail
