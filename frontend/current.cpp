#include "frontend/current.h"

#include <utility>
#include <vector>

#include "abele/context.h"
#include "frontend/ir_state.h"

namespace abele {
namespace {

thread_local std::vector<Graph> entered_graphs;
thread_local std::vector<std::string> name_scopes;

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
  entered_graphs.push_back(graph);
}

GraphScope::~GraphScope() { leave(entered_graphs); }

NameScope::NameScope(std::string name) { name_scopes.push_back(std::move(name)); }

NameScope::~NameScope() { leave(name_scopes); }

Graph get_current_graph() { return detail::current_graph({"get_current_graph", detail::kNowhere}); }

Graph get_main_graph() {
  return detail::current_graph({"get_main_graph", detail::kNowhere}).main_graph();
}

Ir get_ir() { return detail::current_graph({"get_ir", detail::kNowhere}).ir(); }

}  // namespace abele
