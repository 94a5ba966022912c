#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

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

/// Python's `True`, `False` and "pass".
enum class SequenceMode : std::uint8_t { ordered, unordered, pass };

/// Says how PopXL would order the ops that this thread makes while it lives. A program always means
/// the order of creation, so only `IrOptions::check_inplace_ambiguity` looks at it.
class ABELE_API SequenceScope {
 public:
  explicit SequenceScope(SequenceMode mode);
  SequenceScope(const SequenceScope&) = delete;
  SequenceScope& operator=(const SequenceScope&) = delete;
  ~SequenceScope();
};

[[nodiscard]] inline SequenceScope in_sequence(SequenceMode mode = SequenceMode::ordered) {
  return SequenceScope(mode);
}

/// For libraries of ops. While it lives, the ops that this thread makes, and their errors, name
/// `where` and not a line of the library. Of several, the outermost counts.
class ABELE_API LocationScope {
 public:
  explicit LocationScope(Location where);
  /// Suspends those that are open, for a call back into the user's code.
  LocationScope();
  LocationScope(const LocationScope&) = delete;
  LocationScope& operator=(const LocationScope&) = delete;
  ~LocationScope();

  /// `where`, unless an open scope names another line.
  static Location blamed(Location where);

 private:
  std::optional<Location> outer_;
};

/// How many loops this thread is inside, of those whose bodies are functions, as that of `scan` is.
ABELE_API int loop_depth();

// What the popxl package needs.
namespace detail {

/// Where PopXL would put a tensor. It is recorded, and has no effect.
struct Placement {
  std::int64_t ipu = 0;
  bool io_tiles = false;
};

/// Places the tensors that this thread makes while it lives.
class ABELE_API PlacementScope {
 public:
  explicit PlacementScope(Placement placement);
  PlacementScope(const PlacementScope&) = delete;
  PlacementScope& operator=(const PlacementScope&) = delete;
  ~PlacementScope();
};

/// Variables and constants have none.
ABELE_API std::optional<Placement> placement_of(const Tensor& tensor);

// What this thread's open scopes say.
ABELE_API Placement current_placement();
ABELE_API std::vector<std::string> current_name_scopes();
ABELE_API std::optional<SequenceMode> current_sequence_mode();

}  // namespace detail
}  // namespace abele
