#include "runtime/run/flags.h"

#include <cstdlib>

#include <CLI/CLI.hpp>

#include "runtime/fail.h"
#include "runtime/whole_number_flag.h"

namespace abele::runner {
namespace {

/// Each timed run keeps its duration, so this bounds the memory.
constexpr int kMaxCount = 100'000'000;
constexpr int kTimedRuns = 100;
constexpr int kWarmupRuns = 3;

void add_list(CLI::App& app, const std::string& name, std::vector<std::string>& values,
              const std::string& type, const std::string& help) {
  // CLI11 would split a value in brackets, if it stored the values itself.
  app.add_option_function<std::string>(
         name, [&values](const std::string& value) { values.push_back(value); }, help)
      ->trigger_on_parse()
      ->type_name(type);
}

void add_text(CLI::App& app, const std::string& name, std::optional<std::string>& value,
              const std::string& type, const std::string& help) {
  app.add_option_function<std::string>(
         name, [&value](const std::string& text) { value = text; }, help)
      ->type_name(type);
}

template <typename Count>
void add_count(CLI::App& app, const std::string& name, Count& count, int least,
               const std::string& help) {
  app.add_option(name, count, help)->transform(whole_number_flag(least, kMaxCount))->type_name("N");
}

CLI::App& add_command(CLI::App& app, Flags& flags, Command command, const std::string& name,
                      const std::string& help) {
  CLI::App& added = *app.add_subcommand(name, help);
  added.preparse_callback([&flags, command](std::size_t) {
    flags.command = command;
    if (command != Command::time && command != Command::profile) return;
    flags.runs = kTimedRuns;
    flags.warmup_runs = kWarmupRuns;
  });
  added.add_option("EXPORT", flags.export_path, "What Session.save wrote")
      ->required()
      ->type_name("");
  add_list(added, "--kernels", flags.kernel_libraries, "LIBRARY",
           "A shared library with custom kernels");
  return added;
}

CLI::App& add_running_flags(CLI::App& app, Flags& flags) {
  add_text(app, "--program", flags.program, "NAME", "By default the main one");
  add_list(app, "-i,--input", flags.inputs, "NAME=FILE", "A .npy file for an input stream");
  add_text(app, "--variables", flags.variables, "FILE", "Start from these, and not the export's");
  add_text(app, "--device", flags.device, "DEVICE", "Such as cuda:1; by default the export's kind");
  add_count(app, "--threads", flags.threads, 1, "By default all cores");
  add_text(app, "--remote-dir", flags.remote_dir, "FOLDER", "Keep remote memory in files there");
  return app;
}

CLI::App& add_timing_flags(CLI::App& app, Flags& flags) {
  add_count(app, "--runs", flags.runs, 1, join("How many to measure; by default ", kTimedRuns));
  add_count(app, "--warmup", flags.warmup_runs, 0,
            join("Runs before those; by default ", kWarmupRuns));
  app.footer("An input stream without a file gets zeros.");
  return app;
}

void add_saving_flags(CLI::App& app, Flags& flags) {
  add_count(app, "--runs", flags.runs, 1, "Run so often on the same inputs; by default once");
  add_list(app, "-o,--output", flags.outputs, "NAME=FILE", "A .npy file for an output stream");
  add_text(app, "--output-dir", flags.output_dir, "FOLDER",
           "Write each other output to NAME.npy there");
  add_text(app, "--save", flags.save, "FILE", "Export again, with the variables as they end");
  add_text(app, "--save-variables", flags.save_variables, "FILE", "Write the variables alone");
  app.footer("An output without a file is printed.");
}

}  // namespace

Flags parse_flags(int argc, char** argv) {
  Flags flags;
  CLI::App app("Inspects, runs, times and profiles an exported program.", "abele-run");
  app.footer("An export holds machine code. Run only those that you trust as you would a program.");
  app.failure_message([](const CLI::App*, const CLI::Error& error) {
    return join("abele-run: ", error.what(), "\nSee abele-run --help.\n");
  });
  app.option_defaults()->take_last();
  app.require_subcommand(0, 1);

  const auto add = [&](Command command, const char* name, const char* help) -> CLI::App& {
    CLI::App& added = add_command(app, flags, command, name, help);
    return command == Command::inspect ? added : add_running_flags(added, flags);
  };
  add(Command::inspect, "inspect", "List what it holds, and run none of it")
      .add_flag("--explain", flags.explains, "List the kernels too");
  add_saving_flags(add(Command::run, "run", "Run a program on .npy files"), flags);
  add_timing_flags(add(Command::time, "time", "Time loading it and running a program"), flags);
  add_text(add_timing_flags(add(Command::profile, "profile", "Time each kernel"), flags), "--trace",
           flags.trace, "FILE", "Save a trace for Perfetto");

  try {
    app.parse(argc, argv);
    if (app.get_subcommands().empty()) {
      fail<CLI::ValidationError>("the first word must be inspect, run, time or profile");
    }
  } catch (const CLI::ParseError& error) {
    std::exit(app.exit(error) == 0 ? 0 : 2);
  }
  return flags;
}

}  // namespace abele::runner
