#include <memory>
#include <utility>
#include <vector>

#include "abele/loaded_session.h"
#include "runtime/fail.h"
#include "runtime/files/safetensors.h"
#include "runtime/files/shards.h"
#include "runtime/session/called_at.h"
#include "runtime/session/export_format.h"
#include "runtime/session/state.h"

namespace abele {
namespace {

using detail::DeviceKind;

/// Divides the replicas among the launcher's processes. A lone replica runs in each by itself.
Replication replication_for(std::int64_t replicas) {
  const Replication job = Replication::from_launcher();
  if (job.local > 1 && job.total != replicas) {
    fail<ValueError>("the program was compiled for ", replicas, " replicas, but the job has ",
                     job.total);
  }
  if (replicas == 1) return {};
  if (replicas % job.processes() != 0) {
    fail<ValueError>("the program's ", replicas, " replicas cannot be divided among ",
                     job.processes(), " processes");
  }
  const std::int64_t local = replicas / job.processes();
  const Replication replication{replicas, local, job.process() * local};
  replication.validate();
  return replication;
}

detail::Settings settings_for(const runtime::Target& target, const SessionOptions& options) {
  const DeviceKind kind = target.architecture == "nvptx64" ? DeviceKind::cuda : DeviceKind::cpu;
  const detail::Settings settings = detail::resolve_settings(options, kind);
  if (settings.device != kind) {
    fail<ValueError>("the program was compiled for ", target.name, ", so its device must be '",
                     kind == DeviceKind::cuda ? "cuda" : "cpu", "'");
  }
  if (options.target && *options.target != target.name) {
    fail<ValueError>("the program was compiled for ", target.name, ", and not for ",
                     *options.target);
  }
  return settings;
}

LoadedSession start(detail::DecodedExport decoded, const SessionOptions& options) {
  auto& [compiled, manifest] = decoded;
  const detail::Settings settings = settings_for(compiled.executable.target, options);
  manifest.signature.replication = replication_for(manifest.signature.replication.total);
  if (options.remote_dir) manifest.remote_dir = options.remote_dir->string();
  detail::Site site(settings, manifest.signature.replication);
  return LoadedSession(detail::SessionState::start(std::move(site),
                                                   create_compiled_engine(std::move(compiled)),
                                                   std::move(manifest), options.attach));
}

template <typename Decode>
LoadedSession load_with(const Decode& decode, const SessionOptions& options, Location where) {
  return detail::called_at(
      where, [&] { return explained("load: ", [&] { return start(decode(), options); }); });
}

}  // namespace

LoadedSession load(const std::filesystem::path& path, const SessionOptions& options,
                   Location where) {
  const auto decode = [&] {
    TensorFile file = runtime::read_tensors(path, "an export");
    return explained(path.string() + " cannot be read as an export: ",
                     [&] { return detail::decode_export(std::move(file)); });
  };
  return load_with(decode, options, where);
}

LoadedSession load(std::span<const std::byte> contents, const SessionOptions& options,
                   Location where) {
  const auto decode = [&] {
    const auto copy = std::make_shared<std::vector<std::byte>>(contents.begin(), contents.end());
    return explained("the data cannot be read as an export: ", [&] {
      TensorFile file = runtime::parse_safetensors(*copy);
      file.mappings.push_back(copy);
      return detail::decode_export(std::move(file));
    });
  };
  return load_with(decode, options, where);
}

}  // namespace abele
