#include "runtime/job/local_archives.h"

#include <fstream>
#include <iterator>
#include <optional>

#include "absl/strings/match.h"
#include "runtime/fail.h"
#include "runtime/job/outcome.h"
#include "runtime/job/stop.h"

namespace abele::job {
namespace {

namespace fs = std::filesystem;
using Paths = std::vector<fs::path>;

void pack(const fs::path& archive, const Paths& members) {
  const fs::path draft = archive.parent_path() / ("." + archive.filename().string());
  Words words{"tar",
              "--create",
              "--gzip",
              "--no-unquote",
              "--force-local",
              "--file=" + draft.string(),
              "--files-from=/dev/null"};
  for (const fs::path& member : members) {
    words.insert(words.end(), {"--directory=" + member.parent_path().string(),
                               "--add-file=" + member.filename().string()});
  }
  // Not `run`, which would stop it with the job.
  Child tar({words});
  while (!tar.status()) await({});
  if (tar.status() != 0) fail<RuntimeError>("cannot write ", archive.string());
  fs::rename(draft, archive);
}

/// A failure that names the cause, or else any, or else a success that all hosts share.
std::optional<fs::path> outcome_of(const std::vector<Layout>& hosts) {
  std::optional<fs::path> failure;
  bool have_all_succeeded = true;
  for (const Layout& host : hosts) {
    have_all_succeeded &= fs::exists(host.output / "success");
    std::ifstream file(host.output / "failure");
    if (!file) continue;
    failure = host.output / "failure";
    if (!absl::StrContains(std::string(std::istreambuf_iterator<char>(file), {}), kFailedElsewhere))
      break;
  }
  return have_all_succeeded ? hosts.front().output / "success" : failure;
}

}  // namespace

void pack_results(const Layout& shared, const std::vector<Layout>& hosts) {
  pack(shared.base / "model.tar.gz", Paths(fs::directory_iterator(shared.model), {}));
  Paths outputs;
  for (const Layout& host : hosts)
    outputs.insert(outputs.end(), fs::directory_iterator(host.output), {});
  std::erase_if(outputs, [](const fs::path& path) {
    return path.filename() == "success" || path.filename() == "failure";
  });
  if (const std::optional<fs::path> outcome = outcome_of(hosts)) outputs.push_back(*outcome);
  pack(shared.base / "output.tar.gz", outputs);
}

}  // namespace abele::job
