#include "runtime/job/outcome.h"

#include <csignal>
#include <span>

#include "absl/strings/str_join.h"
#include "runtime/fail.h"
#include "runtime/files/draft_file.h"
#include "runtime/files/json.h"
#include "runtime/launch/statuses.h"

namespace abele::job {
namespace {

namespace fs = std::filesystem;

constexpr int kKilled = launch::kKilledBySignal + SIGKILL;

void write_file(const fs::path& path, std::string_view text) {
  runtime::DraftFile file(path);
  file.write(std::as_bytes(std::span(text)));
  file.finish();
  file.publish();
}

/// The platform reads UTF-8, and a program's last words may be cut, or be anything.
std::string as_utf8(std::string_view text) {
  return Json::parse(Json(text).dump(-1, ' ', false, Json::error_handler_t::replace));
}

}  // namespace

UserFailure::UserFailure(std::string_view kind, const Words& command, const Result& result)
    : std::runtime_error(join(
          kind, ":\nExitCode ", result.status, "\n",
          result.status == kKilled ? "It was killed, perhaps for running out of memory.\n" : "",
          "ErrorMessage \"", result.errors, "\"\nCommand \"", absl::StrJoin(command, " "), "\"")) {}

void clear_outcome(const Layout& layout) {
  fs::remove(layout.output / "success");
  fs::remove(layout.output / "failure");
}

void write_success(const Layout& layout) { write_file(layout.output / "success", ""); }

void write_failure(const Layout& layout, std::string_view text) {
  say(text);
  std::error_code ignored;
  fs::remove(layout.output / "success", ignored);
  if (!fs::is_directory(layout.output, ignored) || fs::exists(layout.output / "failure", ignored))
    return;
  write_file(layout.output / "failure", as_utf8(text) + "\n");
}

}  // namespace abele::job
