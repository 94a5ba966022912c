#include "runtime/session/saving.h"

#include <numeric>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "runtime/fail.h"
#include "runtime/files/shards.h"
#include "runtime/names.h"
#include "runtime/session/export_format.h"
#include "runtime/session/writes.h"

namespace abele::detail {
namespace {

constexpr std::string_view kLoad = "load_variables";

/// Differs whenever the shards do.
std::string tag_for(const TensorFile& file, const SaveOptions& options) {
  const std::string identity =
      join(file.metadata.find(kChecksumKey)->second, " ", options.max_shard_bytes.value_or(0));
  return absl::StrFormat("%08x", checksum_of(std::as_bytes(std::span(identity))));
}

/// The tensors of a file, or of an export those that are variables.
TensorFile read_variables(const std::filesystem::path& path) {
  TensorFile file = runtime::read_tensors(runtime::model_file_at(path), "safetensors");
  if (!file.metadata.contains(kVersionKey)) return file;
  explained(path.string() + " cannot be read as an export: ", [&] { decode_export(file); });
  std::erase_if(file.tensors,
                [](const auto& entry) { return entry.first.starts_with(kOwnPrefix); });
  return file;
}

}  // namespace

void save_export(SessionState& state, const std::filesystem::path& path,
                 const SaveOptions& options) {
  const Compiled& compiled = state.compiled("save");
  std::vector<std::size_t> all(state.manifest().data.size());
  std::iota(all.begin(), all.end(), 0);
  state.inspect(all, options.stop, [&](std::span<const HostView> values) {
    explained("save: ", [&] {
      const TensorFile file = encode_export(compiled, state.manifest(), values);
      runtime::write_tensors(path, file.tensors, {file.metadata, options.max_shard_bytes},
                             tag_for(file, options));
    });
  });
}

void save_variables(SessionState& state, const std::filesystem::path& path,
                    const SaveOptions& options) {
  const std::vector<std::size_t> positions = state.manifest().variables();
  state.inspect(positions, options.stop, [&](std::span<const HostView> values) {
    explained("save_variables: ", [&] {
      NamedViews tensors;
      for (std::size_t i = 0; i < values.size(); ++i) {
        const std::string& name = state.manifest().data[positions[i]].name;
        if (!tensors.emplace(name, values[i]).second) {
          fail<ValueError>("two variables are called '", name, "'");
        }
      }
      runtime::write_tensors(path, tensors, {.max_shard_bytes = options.max_shard_bytes});
    });
  });
}

void load_variables(SessionState& state, const std::filesystem::path& path,
                    const LoadVariablesOptions& options) {
  TensorFile file = explained(join(kLoad, ": "), [&] { return read_variables(path); });
  const Manifest& manifest = state.manifest();
  Weights::Writes writes;
  std::vector<std::string> missing;
  for (const std::size_t position : manifest.variables()) {
    const std::string& name = manifest.data[position].name;
    if (const auto tensor = file.tensors.extract(name)) {
      writes.push_back(prepare_restore(manifest, position, tensor.mapped(), kLoad));
    } else {
      missing.push_back(name);
    }
  }
  std::vector<std::string> unknown;
  for (const auto& [name, tensor] : file.tensors) unknown.push_back(name);
  if (options.strict && !(missing.empty() && unknown.empty())) {
    fail<ValueError>(kLoad, ": ", path.string(),
                     " does not match the variables; missing: ", list_names(missing),
                     "; unknown: ", list_names(unknown));
  }
  state.write(std::move(writes));
}

}  // namespace abele::detail
