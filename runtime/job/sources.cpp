#include "runtime/job/sources.h"

#include <algorithm>
#include <array>
#include <fstream>

#include "absl/strings/strip.h"
#include "runtime/fail.h"
#include "runtime/job/run.h"
#include "runtime/job/stop.h"

namespace abele::job {
namespace {

namespace fs = std::filesystem;

constexpr const char* kWorkFolder = ".abele-filling";

void run_tool(const Words& words, const std::string& action) {
  const Result result = run({words});
  throw_if_stopped();
  if (result.status != 0) fail<RuntimeError>("cannot ", action, ": ", result.errors);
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

/// Leaves out the folders of local jobs, which may lie among their own sources.
void copy_folder(const fs::path& source, const fs::path& copy, const fs::path& code) {
  fs::create_directories(copy);
  for (const fs::directory_entry& entry : fs::directory_iterator(source)) {
    const fs::path place = copy / entry.path().filename();
    if (entry.is_symlink()) {
      fs::create_symlink(fs::weakly_canonical(source / fs::read_symlink(entry)), place);
    } else if (entry.is_regular_file()) {
      fs::copy_file(entry, place);
    } else if (entry.is_directory() && !fs::exists(entry.path() / kLocalMark) &&
               !fs::equivalent(entry, code)) {
      copy_folder(entry, place, code);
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
    copy_folder(source, folder, code);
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

}  // namespace

bool is_inside(const fs::path& path, const fs::path& folder) {
  const fs::path relative =
      fs::weakly_canonical(path).lexically_relative(fs::weakly_canonical(folder));
  return !relative.empty() && *relative.begin() != "..";
}

void fetch_sources(const Config& config) {
  const fs::path& code = config.layout.code;
  fs::create_directories(code);
  fs::remove_all(code / kWorkFolder);
  if (fs::is_empty(code) && config.submit_directory) fill(code, *config.submit_directory);
}

}  // namespace abele::job
