#include "passes/compile.h"

#include <algorithm>
#include <utility>

#include "absl/strings/numbers.h"
#include "frontend/session/engines.h"
#include "frontend/session/user_cache.h"
#include "frontend/snapshot.h"
#include "runtime/environment.h"
#include "runtime/fail.h"
#include "runtime/status.h"

namespace abele::detail {
namespace {

std::optional<std::filesystem::path> choose_cache_dir(std::optional<std::filesystem::path> folder) {
  if (!folder) folder = runtime::environment("ABELE_CACHE_DIR");
  if (!folder) return user_cache_folder();
  return folder->empty() || *folder == "off" ? std::nullopt : folder;
}

std::optional<std::int64_t> bytes_in(const char* name) {
  const std::optional<std::string> text = runtime::environment(name);
  if (!text) return std::nullopt;
  double mebibytes = 0;
  if (!absl::SimpleAtod(*text, &mebibytes) || !(mebibytes >= 0)) {
    fail<ValueError>("Session: ", name, " must be a number of MiB, but is '", *text, "'");
  }
  return static_cast<std::int64_t>(std::min(mebibytes * 0x1p20, 0x1p62));
}

}  // namespace

Compiled compile(const Snapshot& snapshot, const SessionOptions& options, Site& site) {
  const Settings& settings = site.settings();
  const passes::CompileOptions chosen{
      .platform =
          settings.device == DeviceKind::cuda ? passes::Platform::cuda : passes::Platform::cpu,
      .target = options.target ? *options.target : site.best_target(),
      .num_host_transfers = snapshot.num_host_transfers,
      .replicas = snapshot.replication.total,
      .allow_tf32 = options.allow_tf32,
      .attention_bytes = bytes_in("ABELE_ATTENTION_MB").value_or(passes::kDefaultAttentionBytes),
      .threads = settings.threads,
      .cache_dir = choose_cache_dir(options.cache_dir),
      .cache_bytes = bytes_in("ABELE_CACHE_MB").value_or(passes::kDefaultCacheBytes),
      .dump_dir = runtime::environment("ABELE_DUMP_DIR"),
  };
  auto [serialised, new_kernels] = unwrap(passes::compile(snapshot.module, chosen));
  runtime::Executable executable = runtime::parse_executable(serialised);
  return {std::move(serialised), std::move(executable), new_kernels};
}

}  // namespace abele::detail
