#include "frontend/current.h"

#include <utility>
#include <vector>

#include "abele/context.h"
#include "frontend/ir_state.h"

namespace abele {
namespace {

thread_local std::vector<Graph> entered_graphs;
thread_local std::vector<std::string> name_scopes;
thread_local std::vector<detail::Placement> placements;
/// Null stands for "pass", which also hides the blocks around it.
thread_local std::vector<std::shared_ptr<const detail::SequenceBlock>> sequence_blocks;
thread_local std::optional<Location> blamed_line;

/// A garbage collector may end a scope on a thread that never began one.
template <typename T>
void leave(std::vector<T>& scopes) {
  if (!scopes.empty()) scopes.pop_back();
}

}  // namespace

Graph detail::current_graph(const Blame& blame) {
  if (entered_graphs.empty()) {
    blame.fail<RuntimeError>("no graph is current; enter one first, such as the Ir's main graph");
  }
  return entered_graphs.back();
}

bool detail::building_for_popxl() {
  return !entered_graphs.empty() && entered_graphs.back().ir().flavour() == Flavour::popxl;
}

std::vector<std::string> detail::current_name_scopes() { return name_scopes; }

detail::Placement detail::current_placement() {
  return placements.empty() ? Placement() : placements.back();
}

std::shared_ptr<const detail::SequenceBlock> detail::current_sequence_block() {
  return sequence_blocks.empty() ? nullptr : sequence_blocks.back();
}

std::optional<SequenceMode> detail::current_sequence_mode() {
  if (sequence_blocks.empty()) return std::nullopt;
  if (!sequence_blocks.back()) return SequenceMode::pass;
  return sequence_blocks.back()->ordered ? SequenceMode::ordered : SequenceMode::unordered;
}

std::optional<detail::Placement> detail::placement_of(const Tensor& tensor) {
  const TensorRow& row = row_of(tensor);
  return row.role == TensorRow::Role::value ? std::optional(row.placement) : std::nullopt;
}

std::string detail::scoped_name(const std::optional<std::string>& name) {
  std::string path;
  for (const std::string& scope : name_scopes) path += scope + "/";
  return path + (name && !name->empty() ? *name : kDefaultName);
}

GraphScope::GraphScope(const Graph& graph) {
  if (!entered_graphs.empty() && entered_graphs.back().ir() != graph.ir()) {
    detail::Blame{"enter", detail::kNowhere}.fail<RuntimeError>(
        "cannot enter '{0}' while '{1}' of another Ir is current", graph.name(),
        entered_graphs.back().name());
  }
  if (detail::row_of(graph).discarded) {
    detail::Blame{"enter", detail::kNowhere}.fail<RuntimeError>(
        "'{0}' was discarded when its function threw", graph.name());
  }
  entered_graphs.push_back(graph);
}

GraphScope::~GraphScope() { leave(entered_graphs); }

NameScope::NameScope(std::string name) { name_scopes.push_back(std::move(name)); }

NameScope::~NameScope() { leave(name_scopes); }

SequenceScope::SequenceScope(SequenceMode mode) {
  const detail::SequenceBlock block{.ordered = mode == SequenceMode::ordered,
                                    .parent = detail::current_sequence_block()};
  sequence_blocks.push_back(
      mode == SequenceMode::pass ? nullptr : std::make_shared<detail::SequenceBlock>(block));
}

SequenceScope::~SequenceScope() { leave(sequence_blocks); }

LocationScope::LocationScope(Location where) : outer_(std::exchange(blamed_line, blamed(where))) {}

LocationScope::LocationScope() : outer_(std::exchange(blamed_line, std::nullopt)) {}

LocationScope::~LocationScope() { blamed_line = outer_; }

Location LocationScope::blamed(Location where) { return blamed_line.value_or(where); }

Location detail::blamed(Location where) { return LocationScope::blamed(where); }

detail::PlacementScope::PlacementScope(Placement placement) { placements.push_back(placement); }

detail::PlacementScope::~PlacementScope() { leave(placements); }

Graph get_current_graph() { return detail::current_graph({"get_current_graph", detail::kNowhere}); }

Graph get_main_graph() {
  return detail::current_graph({"get_main_graph", detail::kNowhere}).main_graph();
}

Ir get_ir() { return detail::current_graph({"get_ir", detail::kNowhere}).ir(); }

}  // namespace abele
