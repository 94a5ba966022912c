#include "runtime/files/shards.h"

#include <deque>
#include <set>
#include <system_error>

#include "absl/strings/str_format.h"
#include "runtime/fail.h"
#include "runtime/files/draft_file.h"
#include "runtime/files/json.h"
#include "runtime/files/mapped_file.h"
#include "runtime/files/safetensors.h"

namespace abele::runtime {
namespace {

namespace fs = std::filesystem;

/// The name of the file that has each tensor.
using Index = std::map<std::string, std::string>;

constexpr std::string_view kIndexSuffix = ".index.json";

fs::path index_for(fs::path path) { return path += kIndexSuffix; }

/// What cannot be seen counts as absent, and fails with its reason when it is opened.
fs::file_status status_of(const fs::path& path) {
  std::error_code ignored;
  return fs::status(path, ignored);
}

TensorFile read_file(const fs::path& path, std::string_view format) {
  const auto mapping = std::make_shared<MappedFile>(path);
  TensorFile file = explained(join(path.string(), " cannot be read as ", format, ": "),
                              [&] { return parse_safetensors(mapping->bytes()); });
  file.mappings.push_back(mapping);
  return file;
}

/// The file by which what was saved under `path` is found.
fs::path entrance_to(const fs::path& path) {
  const bool is_sharded = !fs::exists(status_of(path)) && fs::exists(status_of(index_for(path)));
  return is_sharded ? index_for(path) : path;
}

Index read_index(const fs::path& path) {
  const Json fields = parse_json_object(MappedFile(path).bytes(), path.string());
  if (!fields.contains("weight_map") || !fields["weight_map"].is_object()) {
    fail<ValueError>(path.string(), " has no weight_map");
  }
  Index index;
  for (const auto& [name, place] : fields["weight_map"].items()) {
    const std::string shard = place.is_string() ? place.get<std::string>() : "";
    if (shard.empty() || shard.find_first_of(std::string_view("/\\\0", 3)) != std::string::npos) {
      fail<ValueError>(path.string(), " puts tensor '", name, "' in ", place,
                       ", which is not the name of a file beside it");
    }
    index.emplace(name, shard);
  }
  return index;
}

TensorFile read_shards(const fs::path& index, std::string_view format) {
  TensorFile whole;
  std::map<std::string, TensorFile> shards;
  for (const auto& [name, shard] : read_index(index)) {
    if (!shards.contains(shard)) {
      shards.emplace(shard, read_file(index.parent_path() / shard, format));
    }
    const NamedViews& held = shards.at(shard).tensors;
    if (!held.contains(name)) {
      fail<ValueError>(index.string(), " puts tensor '", name, "' in ", shard, ", which lacks it");
    }
    whole.tensors.insert(*held.find(name));
  }
  for (auto& [name, shard] : shards) {
    whole.metadata.merge(shard.metadata);
    whole.mappings.push_back(shard.mappings.front());
  }
  return whole;
}

/// The shards of an earlier save under `path`. Other files that an index names are not ours.
std::set<std::string> shards_saved_under(const fs::path& path) {
  std::set<std::string> shards;
  try {
    for (const auto& [name, shard] : read_index(index_for(path))) {
      if (shard.starts_with(path.stem().string() + "-") &&
          shard.find("-of-") != std::string::npos && shard.ends_with(path.extension().string())) {
        shards.insert(shard);
      }
    }
  } catch (const Error&) {
    return {};
  }
  return shards;
}

void remove_older(const fs::path& path) {
  std::error_code error;
  fs::remove(path, error);
  if (error) fail<RuntimeError>("cannot remove the older ", path.string(), ": ", error.message());
}

std::vector<NamedViews> deal_into_shards(const NamedViews& tensors,
                                         std::optional<std::int64_t> limit) {
  if (limit && *limit <= 0) fail<ValueError>("max_shard_bytes must be positive, but is ", *limit);
  std::vector<NamedViews> shards(1);
  std::size_t bytes = 0;
  for (const auto& [name, view] : tensors) {
    if (limit && bytes > 0 && std::cmp_greater(bytes + view.byte_size(), *limit)) {
      shards.emplace_back();
      bytes = 0;
    }
    shards.back().emplace(name, view);
    bytes += view.byte_size();
  }
  return shards;
}

void write_file(DraftFile& draft, const NamedViews& tensors, const Metadata& metadata) {
  write_safetensors(tensors, metadata,
                    [&](std::span<const std::byte> bytes) { draft.write(bytes); });
  draft.finish();
}

/// Gives the names of the shards.
std::vector<std::string> write_shards(const fs::path& path, std::span<const NamedViews> shards,
                                      const Metadata& metadata, std::string_view tag) {
  const std::string stem = join(path.stem().string(), tag.empty() ? "" : "-", tag);
  const fs::path older = entrance_to(path);
  std::vector<std::string> files;
  std::deque<DraftFile> drafts;
  Json places = Json::object();
  std::size_t total = 0;
  for (const NamedViews& shard : shards) {
    const std::string& file = files.emplace_back(absl::StrFormat(
        "%s-%05d-of-%05d%s", stem, drafts.size() + 1, shards.size(), path.extension().string()));
    write_file(drafts.emplace_back(path.parent_path() / file, older), shard, metadata);
    for (const auto& [name, view] : shard) {
      // By way of its text, which shows that it is UTF-8.
      places[name] = Json::parse(quote_json(file));
      total += view.byte_size();
    }
  }
  const std::string text =
      Json{{"metadata", {{"total_size", total}}}, {"weight_map", places}}.dump(2) + "\n";
  DraftFile& index = drafts.emplace_back(index_for(path), older);
  index.write(std::as_bytes(std::span(text)));
  index.finish();

  for (DraftFile& draft : drafts) draft.publish();
  return files;
}

}  // namespace

fs::path model_file_at(const fs::path& path) {
  return fs::is_directory(status_of(path)) ? path / "model.safetensors" : path;
}

fs::path saved_name_of(const fs::path& path) {
  std::string name = path.string();
  if (name.ends_with(kIndexSuffix)) name.resize(name.size() - kIndexSuffix.size());
  return name;
}

TensorFile read_tensors(const fs::path& path, std::string_view format) {
  const fs::path entrance = entrance_to(path);
  return entrance.string().ends_with(kIndexSuffix) ? read_shards(entrance, format)
                                                   : read_file(entrance, format);
}

void write_tensors(const fs::path& name_or_index, const NamedViews& tensors,
                   const SaveTensorsOptions& options, std::string_view tag) {
  const fs::path path = saved_name_of(name_or_index);
  const std::vector<NamedViews> shards = deal_into_shards(tensors, options.max_shard_bytes);
  // This also refuses a path that can be no file, before shards are named after it.
  DraftFile whole(path, index_for(path));
  std::set<std::string> outdated = shards_saved_under(path);
  if (shards.size() > 1) {
    for (const std::string& file : write_shards(path, shards, options.metadata, tag)) {
      outdated.erase(file);
    }
    // A whole file would be read in their place.
    remove_older(path);
  } else {
    write_file(whole, tensors, options.metadata);
    whole.publish();
    if (!outdated.empty()) remove_older(index_for(path));
  }
  for (const std::string& file : outdated) remove_older(path.parent_path() / file);
}

}  // namespace abele::runtime
