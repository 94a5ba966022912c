#include "runtime/run/stream_files.h"

#include <algorithm>
#include <list>
#include <string_view>
#include <system_error>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "runtime/fail.h"
#include "runtime/files/draft_file.h"
#include "runtime/files/mapped_file.h"
#include "runtime/names.h"
#include "runtime/run/npy.h"

namespace abele::runner {
namespace {

using Names = std::vector<std::string>;

constexpr const char* kInstance = "{instance}";

/// Both a stream's name and a file's may hold "=", so the longest name that fits is meant.
const std::string& name_in(const std::string& assignment, const Names& streams,
                           std::string_view flag) {
  const std::string* found = nullptr;
  for (const std::string& name : streams) {
    if (assignment.starts_with(name + "=") && (found == nullptr || name.size() > found->size())) {
      found = &name;
    }
  }
  if (found == nullptr || assignment.size() == found->size() + 1) {
    fail<ValueError>(flag, " '", assignment, "' is not NAME=FILE for an ", flag.substr(2),
                     " of the program, which has ", detail::list_names(streams));
  }
  return *found;
}

StreamFiles assign(const Names& assignments, const Names& streams, std::string_view flag) {
  StreamFiles files;
  for (const std::string& assignment : assignments) {
    const std::string& name = name_in(assignment, streams, flag);
    if (!files.emplace(name, own_path(assignment.substr(name.size() + 1))).second) {
      fail<ValueError>(flag, " names '", name, "' twice");
    }
  }
  return files;
}

HostArray read_npy(const std::filesystem::path& path, DType expected) {
  const runtime::MappedFile file(path);
  return explained(path.string() + " cannot be read as a .npy file: ",
                   [&] { return parse_npy(file.bytes(), expected); });
}

/// No two streams get the same, and none leads out of the folder.
std::string file_name_for(const std::string& stream) {
  return absl::StrReplaceAll(stream, {{"%", "%25"}, {"/", "%2F"}, {{"\0", 1}, "%00"}}) + ".npy";
}

}  // namespace

std::filesystem::path own_path(const std::string& pattern) {
  return absl::StrReplaceAll(pattern,
                             {{kInstance, std::to_string(Replication::from_launcher().process())}});
}

void require_own_path(const std::string& pattern) {
  if (Replication::from_launcher().processes() == 1 || absl::StrContains(pattern, kInstance))
    return;
  fail<ValueError>("each process has results of its own, so '", pattern, "' must contain ",
                   kInstance);
}

NamedArrays read_inputs(const LoadedSession& session, const ProgramInfo& program,
                        const Flags& flags) {
  const StreamFiles files = assign(flags.inputs, program.inputs, "--input");
  NamedArrays arrays;
  for (const std::string& name : program.inputs) {
    const StreamInfo& stream = *std::ranges::find(session.streams(), name, &StreamInfo::name);
    if (const auto file = files.find(name); file != files.end()) {
      arrays.emplace(name, read_npy(file->second, stream.dtype));
    } else if (flags.command != Command::run) {
      arrays.try_emplace(name, stream.dtype, stream.shape);
    } else {
      fail<ValueError>("the program needs --input ", name, "=FILE, with ",
                       to_string(stream.dtype, stream.shape));
    }
  }
  return arrays;
}

StreamFiles plan_outputs(const ProgramInfo& program, const Flags& flags) {
  StreamFiles files = assign(flags.outputs, program.outputs, "--output");
  for (const std::string& assignment : flags.outputs) require_own_path(assignment);
  if (!flags.output_dir) return files;

  require_own_path(*flags.output_dir);
  const std::filesystem::path folder = own_path(*flags.output_dir);
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error)
    fail<RuntimeError>("cannot make the folder '", folder.string(), "': ", error.message());
  for (const std::string& name : program.outputs) files.emplace(name, folder / file_name_for(name));
  return files;
}

void write_outputs(const NamedOutputs& outputs, const StreamFiles& files) {
  std::list<runtime::DraftFile> drafts;
  for (const auto& [name, path] : files) {
    const HostArray& array = outputs[name];
    const std::string header = npy_header(array.dtype(), array.shape());
    runtime::DraftFile& draft = drafts.emplace_back(path);
    draft.write(std::as_bytes(std::span(header)));
    draft.write({static_cast<const std::byte*>(array.data()), array.byte_size()});
    draft.finish();
  }
  for (runtime::DraftFile& draft : drafts) draft.publish();
}

}  // namespace abele::runner
