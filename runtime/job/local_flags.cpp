#include "runtime/job/local_flags.h"

#include <cstdlib>

#include <CLI/CLI.hpp>

#include "runtime/fail.h"
#include "runtime/whole_number_flag.h"

namespace abele::job {
namespace {

constexpr int kMaxCount = 256;

void add_pairs(CLI::App& app, const std::string& flag, Variables& pairs, const std::string& form,
               const std::string& help) {
  const auto add = [&pairs, flag, form](const std::string& pair) {
    const std::size_t sign = pair.find('=');
    if (sign == 0 || sign == std::string::npos)
      fail<CLI::ValidationError>(flag, " '", pair, "' is not ", form);
    pairs[pair.substr(0, sign)] = pair.substr(sign + 1);
  };
  app.add_option_function<std::string>(flag, add, help)->trigger_on_parse()->type_name(form);
}

}  // namespace

LocalFlags parse_local_flags(const Words& arguments) {
  LocalFlags flags;
  CLI::App app("Runs a training job in a folder, with no container. Run it again to resume.",
               "abele-job local");
  app.failure_message([](const CLI::App*, const CLI::Error& error) {
    return join("abele-job: ", error.what(), "\nSee abele-job local --help.\n");
  });
  app.option_defaults()->take_last();
  app.add_option("PROGRAM", flags.program, "A script or a compiled trainer")
      ->required()
      ->type_name("");
  app.add_option("--source", flags.source, "A folder or a .tar.gz, in which PROGRAM then lies")
      ->type_name("PATH");
  app.add_option("--dir", flags.folder, "The job's folder; by default ./job")->type_name("FOLDER");
  const auto add_count = [&](const char* flag, int& count, const char* help) {
    app.add_option(flag, count, help)->transform(whole_number_flag(1, kMaxCount))->type_name("N");
  };
  add_count("--hosts", flags.hosts, "How many hosts to simulate; by default 1");
  add_count("--processes-per-host", flags.processes_per_host, "By default 1");
  add_pairs(app, "--channel", flags.channels, "NAME=FOLDER", "Input data");
  add_pairs(app, "--set", flags.hyperparameters, "KEY=VALUE", "A hyperparameter");
  app.add_flag("--resume", flags.resumes,
               "Go on from the checkpoints of a job with other settings");
  try {
    app.parse(Words(arguments.rbegin(), arguments.rend()));
  } catch (const CLI::ParseError& error) {
    std::exit(app.exit(error) == 0 ? 0 : 2);
  }
  return flags;
}

}  // namespace abele::job
