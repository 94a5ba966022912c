#pragma once

#include <memory>
#include <optional>
#include <string>

#include "abele/graph.h"
#include "frontend/errors.h"

// What this thread is building.
namespace abele::detail {

/// Throws RuntimeError if there is none.
Graph current_graph(const Blame& blame);

/// The name scopes, then `name` or else the default name.
std::string scoped_name(const std::optional<std::string>& name = {});

struct SequenceBlock;

/// The `in_sequence` block that constrains new ops, or null.
std::shared_ptr<const SequenceBlock> current_sequence_block();

}  // namespace abele::detail
