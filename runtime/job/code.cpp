#include "runtime/job/code.h"

#include <algorithm>
#include <array>
#include <fstream>

#include <fcntl.h>
#include <sys/file.h>

#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "runtime/environment.h"
#include "runtime/fail.h"
#include "runtime/job/descriptor.h"
#include "runtime/job/outcome.h"
#include "runtime/job/variables.h"

namespace abele::job {
namespace {

namespace fs = std::filesystem;

constexpr const char* kWorkFolder = ".abele-filling";
constexpr const char* kCallDriver =
    "import importlib, sys; module, _, function = sys.argv.pop(1).partition(':'); "
    "getattr(importlib.import_module(module), function)()";

void run_tool(const Words& words, const std::string& action) {
  const Result result = run({words});
  throw_if_stopped();
  if (result.status != 0) fail<RuntimeError>("cannot ", action, ": ", result.errors);
}

bool is_inside(const fs::path& path, const fs::path& folder) {
  const fs::path relative =
      fs::weakly_canonical(path).lexically_relative(fs::weakly_canonical(folder));
  return !relative.empty() && *relative.begin() != "..";
}

bool is_gzip(const fs::path& path) {
  std::array<char, 2> start{};
  std::ifstream(path).read(start.data(), start.size());
  return start == std::array{'\x1f', '\x8b'};
}

/// `name` is what the user calls the archive.
void unpack(const fs::path& archive, const std::string& name, const fs::path& folder) {
  const auto refuse = [&](const std::string& member) {
    fail<ValueError>("the member '", member, "' of ", name, " leads out of the code folder");
  };
  const fs::path listing = folder.parent_path() / "members";
  const std::string file = "--file=" + fs::absolute(archive).string();
  run_tool({"tar", "--list", "--absolute-names", "--force-local", file,
            "--index-file=" + listing.string()},
           "read " + name);
  std::ifstream members(listing);
  for (std::string member; std::getline(members, member);) {
    const fs::path path = member;
    if (path.is_absolute() || std::ranges::count(path, "..") > 0) refuse(member);
  }
  // GNU tar makes the links that lead outside last, so nothing is written through them.
  run_tool({"tar", "--extract", "--no-same-owner", "--no-unquote", "--force-local", file,
            "--directory=" + folder.string()},
           "unpack " + name);
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    const auto target = [&] { return entry.path().parent_path() / fs::read_symlink(entry); };
    if (entry.is_symlink() && !is_inside(target(), folder))
      refuse(entry.path().lexically_relative(folder));
  }
}

/// Leaves out the folder that holds the copy, as when a local job lies among its own sources.
void copy_folder(const fs::path& source, const fs::path& copy) {
  fs::create_directories(copy);
  for (const fs::directory_entry& entry : fs::directory_iterator(source)) {
    const fs::path place = copy / entry.path().filename();
    if (entry.is_symlink()) {
      fs::create_symlink(fs::weakly_canonical(source / fs::read_symlink(entry)), place);
    } else if (entry.is_regular_file()) {
      fs::copy_file(entry, place);
    } else if (entry.is_directory() && !is_inside(copy, entry)) {
      copy_folder(entry, place);
    }
  }
}

/// By way of another folder, so that a run which is cut off leaves no half of the code.
void fill(const fs::path& code, const std::string& submitted) {
  const fs::path work = code / kWorkFolder;
  const fs::path folder = work / "code";
  fs::create_directories(folder);
  fs::path source = fs::absolute(std::string(absl::StripPrefix(submitted, "file://")));
  if (submitted.starts_with("s3://")) {
    fs::create_directory(work / "download");
    source = work / "download" / fs::path(submitted).filename();
    run_tool({"aws", "s3", "cp", "--only-show-errors", submitted, source}, "download " + submitted);
  }
  if (fs::is_directory(source)) {
    copy_folder(source, folder);
  } else if (is_gzip(source)) {
    unpack(source, submitted, folder);
  } else if (fs::is_regular_file(source)) {
    fs::copy_file(source, folder / source.filename());
  } else {
    fail<ValueError>("\"sagemaker_submit_directory\" in ", kHyperparametersFile, " is ", submitted,
                     ", which is no file or folder");
  }
  for (const fs::path& entry : std::vector<fs::path>(fs::directory_iterator(folder), {})) {
    fs::rename(entry, code / entry.filename());
  }
  fs::remove_all(work);
}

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
    fail<ValueError>("the program '", config.program, "' is not in ", config.layout.code.string());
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
  fs::create_directories(code);
  fs::remove_all(code / kWorkFolder);
  if (fs::is_empty(code) && config.submit_directory) fill(code, *config.submit_directory);

  Command command{{runtime::environment("ABELE_JOB_PYTHON").value_or("python3")}, variables, code};
  command.words = entry_point(config, command);
  const Words arguments = user_arguments(config);
  command.words.insert(command.words.end(), arguments.begin(), arguments.end());
  return command;
}

}  // namespace abele::job
