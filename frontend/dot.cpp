// Draws an Ir in Graphviz's DOT language.

#include <fstream>
#include <system_error>

#include "abele/ir.h"
#include "frontend/ir_state.h"
#include "frontend/types.h"

namespace abele {
namespace {

using detail::Index;

/// A DOT string that shows `text` as it is, with a space for each control character.
std::string label(std::string_view text) {
  std::string escaped = "label=\"";
  for (const char c : text) {
    if (c == '&') {
      escaped += "&amp;";
      continue;
    }
    if (c == '"' || c == '\\') escaped += '\\';
    escaped += static_cast<unsigned char>(c) < ' ' ? ' ' : c;
  }
  return escaped + '"';
}

void draw_op(std::ostream& out, detail::IrState& state, Index index) {
  const Op op = detail::describe_op(state, index);
  std::string title = op.kind;
  if (const std::optional<Index> site = state.ops[index].site) {
    const detail::SiteRow& row = state.sites[*site];
    title += " " + state.graphs[row.callee].name;
    if (row.else_callee) title += " or " + state.graphs[*row.else_callee].name;
  }
  out << "    op" << index << " [shape=box, " << label(title) << "];\n";
  for (const Tensor& input : op.inputs) {
    out << "    t" << input.handle().index() << " -> op" << index << ";\n";
  }
  for (const Tensor& output : op.outputs) {
    out << "    op" << index << " -> t" << output.handle().index() << ";\n";
  }
}

void draw(std::ostream& out, detail::IrState& state) {
  out << "digraph ir {\n";
  for (const auto [number, graph] : llvm::enumerate(state.graphs)) {
    if (graph.discarded) continue;
    out << "  subgraph cluster" << number << " {\n    " << label(graph.name) << ";\n";
    for (const Index tensor : graph.tensors) {
      const std::string type = detail::describe(state.tensors[tensor].type);
      out << "    t" << tensor << " [" << label(state.name_of(tensor) + ": " + type) << "];\n";
    }
    for (const Index op : graph.ops) draw_op(out, state, op);
    out << "  }\n";
  }
  out << "}\n";
}

}  // namespace

std::filesystem::path Ir::dot_checkpoint(const std::string& check,
                                         const std::optional<std::filesystem::path>& save_dir,
                                         Location where) const {
  const detail::Blame blame{"dot_checkpoint", where};
  if (check.empty() || llvm::is_contained(check, '/') || llvm::is_contained(check, '\0')) {
    blame.fail<ValueError>("expected a file's name, without a directory, got '{0}'", check.c_str());
  }
  const std::filesystem::path directory = save_dir.value_or(".");
  std::filesystem::path path = directory / (check + ".dot");
  std::error_code error;
  if (!directory.empty()) std::filesystem::create_directories(directory, error);
  if (error)
    blame.fail<RuntimeError>("cannot make '{0}': {1}", directory.string(), error.message());
  std::ofstream out(path);
  out.imbue(std::locale::classic());
  draw(out, *state_);
  out.close();
  if (!out) blame.fail<RuntimeError>("cannot write '{0}'", path.string());
  return path;
}

}  // namespace abele
