#include <algorithm>
#include <memory>
#include <set>
#include <vector>

#include "runtime/fail.h"
#include "runtime/format/export.pb.h"
#include "runtime/session/export_format.h"

namespace abele::detail {
namespace {

/// Under popxl, streams may share a name. All but the first of them get a number.
std::vector<std::string> unique_stream_names(const runtime::Signature& signature) {
  std::set<std::string> taken;
  for (const auto& stream : signature.streams) taken.insert(stream.name);
  std::set<std::string> seen;
  std::vector<std::string> names;
  for (const auto& stream : signature.streams) {
    std::string& name = names.emplace_back(stream.name);
    if (seen.insert(name).second) continue;
    for (int number = 1; !taken.insert(name).second; ++number) {
      name = join(stream.name, "_", number);
    }
  }
  return names;
}

void encode(const runtime::Grouping& grouping, format::Grouping& message) {
  message.mutable_assignment()->Add(grouping.assignment().begin(), grouping.assignment().end());
}

class Encoder {
 public:
  Encoder(const Compiled& compiled, const Manifest& manifest) {
    message_.set_executable(compiled.serialised);
    for (const std::string& name : unique_stream_names(manifest.signature)) {
      message_.add_stream_names(name);
    }
    for (const auto& program : manifest.signature.programs) {
      message_.add_program_streams()->mutable_streams()->Add(program.streams.begin(),
                                                             program.streams.end());
    }
    message_.set_main_program(manifest.main_program);
    message_.set_lenient_streams(manifest.stream_rules == runtime::StreamRules::lenient);
  }

  void add(const Manifest::Data& data, const runtime::Residence& residence, const HostView& value) {
    if (data.is_variable && data.name.starts_with(kOwnPrefix)) {
      fail<ValueError>("variable '", data.name, "' has a name that exports keep for themselves");
    }
    format::Array& array = *message_.add_arrays();
    array.set_name(data.is_variable ? data.name : join(kOwnPrefix, "constant/", constants_++));
    if (!file_.tensors.emplace(array.name(), value).second) {
      fail<ValueError>("two variables are called '", data.name, "'");
    }
    const runtime::Distribution& distribution = *residence.distribution;
    const bool has_rows = distribution.has_rows();
    array.set_is_variable(data.is_variable);
    array.mutable_value()->set_dtype(static_cast<std::uint32_t>(value.dtype()));
    array.mutable_value()->mutable_shape()->Add(value.shape().begin() + (has_rows ? 1 : 0),
                                                value.shape().end());
    array.set_variable(residence.variable);
    array.set_entry(residence.entry);
    array.set_distribution(number_of(distribution));
    array.set_checksum(checksum_of(value));
  }

  TensorFile finish() && {
    const auto bytes = std::make_shared<const std::string>(message_.SerializeAsString());
    const HostView program(bytes->data(), uint8, {std::ssize(*bytes)});
    file_.mappings.push_back(bytes);
    file_.tensors.emplace(kProgramTensor, program);
    file_.metadata.emplace(kVersionKey, std::to_string(kExportVersion));
    file_.metadata.emplace(kReleaseKey, ABELE_VERSION);
    file_.metadata.emplace(kChecksumKey, file_checksum(ABELE_VERSION, program));
    return std::move(file_);
  }

 private:
  std::uint32_t number_of(const runtime::Distribution& distribution) {
    const auto found = std::ranges::find(distributions_, distribution);
    if (found != distributions_.end()) return found - distributions_.begin();
    format::Distribution& message = *message_.add_distributions();
    encode(distribution.groups, *message.mutable_groups());
    encode(distribution.shard_sets, *message.mutable_shard_sets());
    message.set_all_replicas(distribution.all_replicas);
    distributions_.push_back(distribution);
    return distributions_.size() - 1;
  }

  format::Export message_;
  TensorFile file_;
  std::vector<runtime::Distribution> distributions_;
  std::int64_t constants_ = 0;
};

}  // namespace

TensorFile encode_export(const Compiled& compiled, const Manifest& manifest,
                         std::span<const HostView> values) {
  Encoder encoder(compiled, manifest);
  for (std::size_t i = 0; i < values.size(); ++i) {
    const Manifest::Data& data = manifest.data[i];
    if (data.residence) encoder.add(data, *data.residence, values[i]);
  }
  return std::move(encoder).finish();
}

}  // namespace abele::detail
