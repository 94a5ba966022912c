#include <limits>
#include <memory>
#include <set>
#include <utility>
#include <vector>

#include "runtime/decode.h"
#include "runtime/fail.h"
#include "runtime/format/export.pb.h"
#include "runtime/parse_number.h"
#include "runtime/session/export_format.h"

namespace abele::detail {
namespace {

using runtime::index_below;
using Distributions = std::vector<std::shared_ptr<const runtime::Distribution>>;

template <typename... Parts>
void require_whole(bool condition, const Parts&... problem) {
  if (!condition) fail<ValueError>("it is damaged: ", problem...);
}

const std::string& metadata_at(const TensorFile& file, std::string_view key) {
  const auto found = file.metadata.find(key);
  require_whole(found != file.metadata.end(), "its metadata lacks '", key, "'");
  return found->second;
}

const HostView& tensor_at(const TensorFile& file, std::string_view name) {
  require_whole(file.tensors.contains(name), "it lacks tensor '", name,
                "'; if it is one shard of several, give the name of their index");
  return file[name];
}

/// This comes first, since a later version may change all else.
void require_known_version(const TensorFile& file) {
  if (!file.metadata.contains(kVersionKey) && !file.tensors.contains(kProgramTensor)) {
    fail<ValueError>("it holds tensors and no program; load_tensors reads such files");
  }
  const std::string& text = metadata_at(file, kVersionKey);
  const int version = runtime::parse_number<int>(text).value_or(0);
  require_whole(version >= 1, "its format version is '", text, "'");
  if (version <= kExportVersion) return;
  const auto release = file.metadata.find(kReleaseKey);
  fail<ValueError>("it has format version ", version,
                   release != file.metadata.end() ? ", from Abele " + release->second : "",
                   ", but Abele " ABELE_VERSION " reads versions up to ", kExportVersion);
}

format::Export checked_message(const TensorFile& file) {
  const HostView& program = tensor_at(file, kProgramTensor);
  require_whole(
      file_checksum(metadata_at(file, kReleaseKey), program) == metadata_at(file, kChecksumKey),
      "its program does not match its checksum");
  format::Export message;
  require_whole(program.dtype() == uint8 && program.size() <= std::numeric_limits<int>::max() &&
                    message.ParseFromArray(program.data(), static_cast<int>(program.size())),
                "its program cannot be parsed");
  return message;
}

runtime::Signature as_users_know_it(runtime::Signature signature, const format::Export& message) {
  require_whole(message.stream_names_size() == std::ssize(signature.streams) &&
                    message.program_streams_size() == std::ssize(signature.programs),
                "it does not list each stream and program");
  std::set<std::string_view> names;
  for (int i = 0; i < message.stream_names_size(); ++i) {
    signature.streams[i].name = message.stream_names(i);
    require_whole(names.insert(message.stream_names(i)).second, "two streams are called '",
                  message.stream_names(i), "'");
  }
  for (int i = 0; i < message.program_streams_size(); ++i) {
    runtime::Signature::Program& program = signature.programs[i];
    const std::vector<std::uint32_t> compiled = std::exchange(program.streams, {});
    std::set<std::uint32_t> listed;
    for (const std::uint32_t stream : message.program_streams(i).streams()) {
      program.streams.push_back(index_below(signature.streams.size(), stream, "stream"));
      require_whole(listed.insert(stream).second, "program '", program.name, "' repeats a stream");
    }
    for (const std::uint32_t stream : compiled) {
      require_whole(listed.contains(stream), "program '", program.name, "' lacks a stream");
    }
  }
  return signature;
}

Distributions decode_distributions(const format::Export& message, std::int64_t replicas) {
  Distributions distributions;
  for (const format::Distribution& each : message.distributions()) {
    distributions.push_back(std::make_shared<const runtime::Distribution>(
        runtime::Distribution{.groups = *runtime::decode_grouping(each.groups(), replicas),
                              .shard_sets = *runtime::decode_grouping(each.shard_sets(), replicas),
                              .all_replicas = each.all_replicas()}));
  }
  return distributions;
}

runtime::Residence residence_of(const format::Array& array, const runtime::TensorType& value,
                                const runtime::Signature& signature,
                                const Distributions& distributions) {
  runtime::Residence residence{
      .variable = index_below(signature.variables.size(), array.variable(), "variable"),
      .entry = array.entry(),
      .value_bytes = value.bytes(),
      .distribution =
          distributions[index_below(distributions.size(), array.distribution(), "distribution")]};
  const runtime::Signature::Variable& home = signature.variables[residence.variable];
  const std::int64_t shards = residence.distribution->shard_sets.group_size();
  require_whole(residence.entry >= 0 && residence.entry < home.entries() &&
                    home.type.dtype == value.dtype &&
                    home.entry_bytes() >= (value.bytes() + shards - 1) / shards,
                "tensor '", array.name(), "' does not fit its variable");
  return residence;
}

Shape with_rows(std::int64_t rows, Shape shape) {
  shape.insert(shape.begin(), rows);
  return shape;
}

Manifest::Data decode_array(const format::Array& array, const HostView& tensor,
                            const runtime::Signature& signature,
                            const Distributions& distributions) {
  const runtime::TensorType value = runtime::decode_type(array.value());
  const runtime::Residence residence = residence_of(array, value, signature, distributions);
  const runtime::Distribution& distribution = *residence.distribution;
  const std::int64_t rows = distribution.rows();
  const Shape shape = distribution.has_rows() ? with_rows(rows, value.shape) : value.shape;
  require_whole(tensor.dtype() == value.dtype && tensor.shape() == shape, "tensor '", array.name(),
                "' is ", to_string(tensor.dtype(), tensor.shape()), ", and not ",
                to_string(value.dtype, shape));
  require_whole(checksum_of(tensor) == array.checksum(), "tensor '", array.name(),
                "' does not match its checksum");
  // As in an Ir, a lone row is written without its axis.
  return {.name = array.name(),
          .is_variable = array.is_variable(),
          .initial = {tensor.data(), value.dtype, rows > 1 ? shape : value.shape},
          .residence = residence,
          .shape_when_read = shape};
}

}  // namespace

DecodedExport decode_export(TensorFile file) {
  require_known_version(file);
  format::Export message = checked_message(file);
  Compiled compiled{.serialised = std::move(*message.mutable_executable())};
  compiled.executable = runtime::parse_executable(compiled.serialised);
  const runtime::Signature& signature = compiled.executable.signature;

  Manifest manifest{
      .signature = as_users_know_it(signature, message),
      .main_program = index_below(signature.programs.size(), message.main_program(), "program"),
      .stream_rules =
          message.lenient_streams() ? runtime::StreamRules::lenient : runtime::StreamRules::strict};
  const Distributions distributions = decode_distributions(message, signature.replication.total);
  const auto owner = std::make_shared<const TensorFile>(std::move(file));
  std::set<std::string_view> used{kProgramTensor};
  for (const format::Array& array : message.arrays()) {
    require_whole(used.insert(array.name()).second, "tensor '", array.name(), "' is used twice");
    manifest.data.push_back(
        decode_array(array, tensor_at(*owner, array.name()), signature, distributions));
    manifest.data.back().owner = owner;
  }
  for (const auto& [name, tensor] : owner->tensors) {
    require_whole(used.contains(name), "its program knows no tensor '", name, "'");
  }
  return {std::move(compiled), std::move(manifest)};
}

}  // namespace abele::detail
