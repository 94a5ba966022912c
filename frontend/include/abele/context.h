#pragma once

#include <string>

#include "abele/export.h"
#include "abele/graph.h"
#include "abele/ir.h"

namespace abele {

// Each thread has its own current graph. These throw RuntimeError when there is none.
ABELE_API Graph get_current_graph();
ABELE_API Graph get_main_graph();
ABELE_API Ir get_ir();

/// Puts "<name>/" before the names of the tensors that this thread makes while it lives.
class ABELE_API NameScope {
 public:
  explicit NameScope(std::string name);
  NameScope(const NameScope&) = delete;
  NameScope& operator=(const NameScope&) = delete;
  ~NameScope();
};

[[nodiscard]] inline NameScope name_scope(std::string name) { return NameScope(std::move(name)); }

}  // namespace abele
