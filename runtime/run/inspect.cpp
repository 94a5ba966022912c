#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "abele/loaded_session.h"
#include "abele/tensor_file.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "runtime/run/commands.h"
#include "runtime/session/export_format.h"

namespace abele::runner {
namespace {

/// What it is, its type and its name. The name comes last, as it can be any text.
using Row = std::array<std::string, 3>;

std::string section(const std::string& title, const std::vector<Row>& rows) {
  int width = 0;
  for (const Row& row : rows) width = std::max(width, static_cast<int>(row[1].size()));
  std::string text = absl::StrCat("\n", title, "\n");
  for (const auto& [kind, type, name] : rows) {
    absl::StrAppendFormat(&text, "  %-6s  %-*s  %s\n", kind, width, type, name);
  }
  return text;
}

std::string describe(const LoadedSession& session, const ProgramInfo& program) {
  std::vector<Row> rows;
  for (const auto* names : {&program.inputs, &program.outputs}) {
    for (const std::string& name : *names) {
      const StreamInfo& stream = *std::ranges::find(session.streams(), name, &StreamInfo::name);
      rows.push_back(
          {stream.is_input ? "input" : "output", to_string(stream.dtype, stream.shape), name});
    }
  }
  return section(
      absl::StrCat("program ", program.name, program.writes_variables ? " (writes variables)" : ""),
      rows);
}

std::string describe(const std::vector<VariableInfo>& variables) {
  std::vector<Row> rows;
  std::size_t bytes = 0;
  for (const auto& [name, dtype, shape, is_remote] : variables) {
    rows.push_back({is_remote ? "remote" : "device", to_string(dtype, shape), name});
    bytes += element_count(shape) * size_of(dtype);
  }
  return rows.empty() ? "" : section(absl::StrCat("variables (", bytes, " bytes)"), rows);
}

}  // namespace

std::string inspect(const Flags& flags) {
  // Detached, it needs neither the GPU nor the CPU that it was compiled for.
  const LoadedSession session = load(flags.export_path, {.attach = false}, kNowhere);
  const Metadata metadata = load_tensors(flags.export_path).metadata;
  std::string text = absl::StrFormat(
      "format    version %s, from Abele %s\ntarget    %s\nreplicas  %d\nkernels   %d\n",
      metadata.at(std::string(detail::kVersionKey)), metadata.at(std::string(detail::kReleaseKey)),
      session.target(), session.replication().total, session.stats().kernels);
  for (const ProgramInfo& program : session.programs()) text += describe(session, program);
  text += describe(session.variables());
  if (flags.explains) text += "\n" + session.explain(kNowhere);
  return text;
}

}  // namespace abele::runner
