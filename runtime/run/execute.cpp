#include <algorithm>
#include <chrono>
#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "abele/loaded_session.h"
#include "absl/strings/str_format.h"
#include "runtime/fail.h"
#include "runtime/files/draft_file.h"
#include "runtime/files/shards.h"
#include "runtime/names.h"
#include "runtime/print.h"
#include "runtime/run/commands.h"
#include "runtime/run/stream_files.h"

namespace abele::runner {
namespace {

using Clock = std::chrono::steady_clock;
using Milliseconds = std::chrono::duration<double, std::milli>;

const ProgramInfo& chosen_program(const LoadedSession& session, const Flags& flags) {
  const std::vector<ProgramInfo>& programs = session.programs();
  return programs[flags.program
                      ? detail::find_by_name(programs, *flags.program, "program", "--program")
                      : 0];
}

/// The same for all the paths that lead to one file, or to one set of shards.
std::filesystem::path destination_of(const std::filesystem::path& path) {
  return std::filesystem::weakly_canonical(std::filesystem::absolute(runtime::saved_name_of(path)));
}

/// A mistaken path should not cost the results of a long run.
void check_destinations(const LoadedSession& session, const StreamFiles& outputs,
                        const Flags& flags) {
  std::vector<std::filesystem::path> paths;
  for (const auto& [name, path] : outputs) paths.push_back(path);
  for (const auto& pattern : {flags.save, flags.save_variables, flags.trace}) {
    if (!pattern) continue;
    // Processes that share the replicas save the same values.
    if (flags.trace || session.replication().processes() == 1) require_own_path(*pattern);
    paths.push_back(own_path(*pattern));
  }
  const std::filesystem::path exported = destination_of(flags.export_path);
  std::set<std::filesystem::path> destinations;
  for (const std::filesystem::path& path : paths) {
    const runtime::DraftFile probe(path);
    if (!destinations.insert(destination_of(path)).second) {
      fail<ValueError>("two results would be written to ", path.string());
    }
    if (destination_of(path) == exported && !(flags.save && path == own_path(*flags.save))) {
      fail<ValueError>("only --save may write over the export, ", path.string());
    }
  }
}

void repeat(const Step& step, int runs) {
  for (int i = 0; i < runs; ++i) step.run({}, kNowhere);
}

std::string time(const Step& step, int runs, Milliseconds loading) {
  std::vector<Milliseconds> times(runs);
  for (Milliseconds& elapsed : times) {
    const Clock::time_point start = Clock::now();
    step.run({}, kNowhere);
    elapsed = Clock::now() - start;
  }
  std::ranges::sort(times);
  const Milliseconds median = (times[(runs - 1) / 2] + times[runs / 2]) / 2;
  return absl::StrFormat(
      "load     %10.4f ms\nfastest  %10.4f ms\nmedian   %10.4f ms\nslowest  %10.4f ms\nruns     "
      "%5d\n",
      loading.count(), times.front().count(), median.count(), times.back().count(), runs);
}

std::string profile(const LoadedSession& session, const Step& step, const Flags& flags) {
  ProfileOptions options{.print_table = false};
  if (flags.trace) options.trace = own_path(*flags.trace);
  ProfileScope scope = session.profile(options, kNowhere);
  repeat(step, flags.runs);
  scope.exit();
  return scope.result().table() + "\n";
}

/// Returns the outputs that have no file, as text.
std::string deliver(const LoadedSession& session, const NamedOutputs& outputs,
                    const StreamFiles& files, const Flags& flags) {
  write_outputs(outputs, files);
  if (flags.save) session.save(own_path(*flags.save), {}, kNowhere);
  if (flags.save_variables) session.save_variables(own_path(*flags.save_variables), {}, kNowhere);

  // Without a count of digits, each number gets as many as tell it from its neighbours.
  const runtime::PrintStyle style{.summarise_threshold = 1000,
                                  .edge_items = 3,
                                  .max_line_width = 100,
                                  .digits = 0,
                                  .float_format = runtime::PrintStyle::FloatFormat::automatic,
                                  .separator = " ",
                                  .open_bracket = "[",
                                  .close_bracket = "]"};
  std::string text;
  for (const auto& [name, array] : outputs) {
    if (!files.contains(name)) text += runtime::format_tensor(name, array, style);
  }
  return text;
}

}  // namespace

std::string execute(const Flags& flags) {
  const SessionOptions options{
      .device = flags.device, .threads = flags.threads, .remote_dir = flags.remote_dir};
  const Clock::time_point start = Clock::now();
  const LoadedSession session = load(flags.export_path, options, kNowhere);
  const Milliseconds loading = Clock::now() - start;
  if (flags.variables) session.load_variables(own_path(*flags.variables), {}, kNowhere);

  const ProgramInfo& program = chosen_program(session, flags);
  const NamedArrays inputs = read_inputs(session, program, flags);
  NamedOutputs outputs = session.create_host_outputs(flags.program, kNowhere);
  const Step step = session.bind({inputs.begin(), inputs.end()}, outputs, flags.program, kNowhere);
  const StreamFiles files = plan_outputs(program, flags);
  check_destinations(session, files, flags);

  repeat(step, flags.warmup_runs);
  if (flags.command == Command::time) return time(step, flags.runs, loading);
  if (flags.command == Command::profile) return profile(session, step, flags);
  repeat(step, flags.runs);
  return deliver(session, outputs, files, flags);
}

}  // namespace abele::runner
