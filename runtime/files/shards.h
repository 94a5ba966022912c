#pragma once

#include <filesystem>
#include <string_view>

#include "abele/tensor_file.h"

// Tensors in one safetensors file or in several, by Hugging Face's convention: "model.safetensors"
// becomes "model-00001-of-00003.safetensors" and so on, and "model.safetensors.index.json" says
// which shard has each tensor.
namespace abele::runtime {

/// `path`, or if that is a folder, the "model.safetensors" in it.
std::filesystem::path model_file_at(const std::filesystem::path& path);

/// The name that shards were saved under, if `path` is their index. Any other path as it is.
ABELE_API std::filesystem::path saved_name_of(const std::filesystem::path& path);

/// Maps a file, the shards that were saved under its name, or those that an index lists. Errors say
/// that a file "cannot be read as `format`".
TensorFile read_tensors(const std::filesystem::path& path, std::string_view format);

/// Replaces what was saved under a name, once all is on disk. A `tag` goes into the names of the
/// shards. If it differs whenever they do, the index alone decides between older and newer ones.
void write_tensors(const std::filesystem::path& name_or_index, const NamedViews& tensors,
                   const SaveTensorsOptions& options, std::string_view tag = {});

}  // namespace abele::runtime
