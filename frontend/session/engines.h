#pragma once

#include <memory>

#include "abele/ir.h"
#include "runtime/session/engine.h"
#include "runtime/session/site.h"

// The two ways of executing an Ir. Once made, neither reads it any more.
namespace abele::detail {

struct Snapshot;

/// For the target of the options, or else the best that runs on the site's devices.
Compiled compile(const Snapshot& snapshot, const SessionOptions& options, Site& site);

/// Interprets the graph as built.
std::unique_ptr<Engine> create_reference_engine(const Ir& ir, const Snapshot& snapshot);

}  // namespace abele::detail
