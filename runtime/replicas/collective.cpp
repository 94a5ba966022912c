#include "runtime/replicas/collective.h"

#include <array>
#include <set>
#include <string_view>
#include <utility>

#include "runtime/fail.h"

namespace abele::runtime {
namespace {

constexpr std::array<std::string_view, 6> kKindNames = {
    "all_reduce", "reduce_scatter", "all_gather", "all_to_all", "permute", "barrier"};
constexpr std::array<std::string_view, 4> kReductionNames = {"sum", "max", "min", "prod"};

/// FNV-1a, which unlike std::hash is the same in every process.
std::uint64_t mix(std::uint64_t hash, std::span<const std::byte> bytes) {
  for (const std::byte byte : bytes)
    hash = (hash ^ static_cast<std::uint64_t>(byte)) * 0x100000001b3;
  return hash;
}

bool reduces(Collective::Kind kind) {
  return kind == Collective::Kind::all_reduce || kind == Collective::Kind::reduce_scatter;
}

}  // namespace

Topic::Topic(std::string description, std::span<const std::int64_t> details)
    : description(std::move(description)),
      fingerprint(mix(mix(0xcbf29ce484222325, std::as_bytes(std::span(this->description))),
                      std::as_bytes(details))) {}

void append_type(std::vector<std::int64_t>& details, const TensorType& type) {
  details.insert(details.end(), {static_cast<std::int64_t>(type.dtype), std::ssize(type.shape)});
  details.insert(details.end(), type.shape.begin(), type.shape.end());
}

Topic Collective::topic() const {
  std::string description(kKindNames.at(static_cast<std::size_t>(kind)));
  if (reduces(kind)) {
    description += join(" (", kReductionNames.at(static_cast<std::size_t>(reduction)), ")");
  }
  if (!inputs.empty()) description += " of " + to_string(inputs[0].dtype, inputs[0].shape);
  if (inputs.size() > 1) description += join(" and the next ", inputs.size() - 1);
  description += join(" in groups of ", grouping->group_size());

  std::vector<std::int64_t> details = grouping->assignment();
  for (const Route& route : routes) details.insert(details.end(), {route.source, route.target});
  for (const TensorType& input : inputs) append_type(details, input);
  return {purpose.empty() ? description : purpose, details};
}

std::int64_t Collective::result_bytes(std::size_t result) const {
  const std::int64_t bytes = inputs[result].bytes();
  if (kind == Kind::all_gather) return bytes * grouping->group_size();
  return kind == Kind::reduce_scatter ? bytes / grouping->group_size() : bytes;
}

bool Collective::combines() const {
  std::set<std::int64_t> targets;
  for (const Route& route : routes) targets.insert(route.target);
  return reduces(kind) || targets.size() < routes.size();
}

}  // namespace abele::runtime
