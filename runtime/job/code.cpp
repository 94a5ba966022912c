#include "runtime/job/code.h"

#include <fcntl.h>
#include <sys/file.h>

#include "absl/strings/str_replace.h"
#include "runtime/environment.h"
#include "runtime/fail.h"
#include "runtime/job/descriptor.h"
#include "runtime/job/outcome.h"
#include "runtime/job/stop.h"
#include "runtime/job/variables.h"

namespace abele::job {
namespace {

namespace fs = std::filesystem;

constexpr const char* kCallDriver =
    "import importlib, sys; module, _, function = sys.argv.pop(1).partition(':'); "
    "getattr(importlib.import_module(module), function)()";

void install(Command pip, const Words& what, std::string_view failure) {
  // The hosts of a local job share one environment.
  const Descriptor turn(open(own_program().c_str(), O_RDONLY | O_CLOEXEC));
  while (flock(turn.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    throw_if_stopped();
    await({});
  }
  pip.words.insert(pip.words.end(), {"-m", "pip", "install"});
  pip.words.insert(pip.words.end(), what.begin(), what.end());
  const Result result = run(pip);
  throw_if_stopped();
  if (result.status != 0) throw UserFailure(failure, pip.words, result);
}

/// With the "./" that keeps it from being looked for on the PATH, or taken for a flag.
std::string program_file(const Config& config) {
  if (!fs::is_regular_file(config.layout.code / config.program)) {
    fail<ValueError>("the program '", config.program, "' is not in ", config.layout.code.string(),
                     "; of archives, only a gzipped tar is unpacked");
  }
  return fs::path(".") / config.program;
}

Words entry_point(const Config& config, const Command& python) {
  const fs::path& code = config.layout.code;
  const std::string& interpreter = python.words.front();
  const bool is_package = !config.program.ends_with(".sh") && fs::exists(code / "setup.py");
  const bool is_python = is_package || config.program.ends_with(".py");
  if (is_python && fs::exists(code / "requirements.txt")) {
    install(python, {"-r", "requirements.txt"}, "InstallRequirementsError");
  }
  if (is_package) install(python, {"."}, "InstallModuleError");

  if (config.driver) return {interpreter, "-c", kCallDriver, *config.driver};
  if (is_package)
    return {interpreter, "-m", absl::StrReplaceAll(module_name(config), {{"/", "."}})};
  const std::string file = program_file(config);
  if (is_python) return {interpreter, file};
  if (access((code / file).c_str(), X_OK) != 0)
    fs::permissions(code / file, fs::perms::owner_exec, fs::perm_options::add);
  return {file};
}

}  // namespace

Command prepare_program(const Config& config, const Variables& variables) {
  const fs::path& code = config.layout.code;
  Command command{{runtime::environment("ABELE_JOB_PYTHON").value_or("python3")}, variables, code};
  command.words = entry_point(config, command);
  const Words arguments = user_arguments(config);
  command.words.insert(command.words.end(), arguments.begin(), arguments.end());
  return command;
}

}  // namespace abele::job
