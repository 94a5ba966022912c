#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "abele/export.h"
#include "abele/handle.h"
#include "abele/location.h"

namespace abele {

class Ir;
namespace runtime {
class Grouping;
}

struct GroupingOptions {
  /// The distance between neighbouring members of a group.
  std::int64_t stride = 1;
  /// By default, the number of replicas divided by the stride.
  std::optional<std::int64_t> group_size;
};

/// A division of an Ir's replicas into groups of one size. Members rank by their replica index.
/// `Ir::replica_grouping` makes one.
class ABELE_API ReplicaGrouping {
 public:
  ReplicaGrouping(std::shared_ptr<detail::IrState> ir,
                  std::shared_ptr<const runtime::Grouping> groups)
      : ir_(std::move(ir)), groups_(std::move(groups)) {}

  // Moving copies, so that there is no empty state.
  ReplicaGrouping(const ReplicaGrouping&) = default;
  ReplicaGrouping& operator=(const ReplicaGrouping&) = default;
  ~ReplicaGrouping() = default;

  Ir ir() const;
  /// The group of each replica.
  std::vector<std::int64_t> assignment() const;
  std::int64_t group_size() const;
  std::int64_t num_groups() const;

  /// Whether a stride and a size describe it.
  bool is_const() const;
  /// Throws unless `is_const`.
  std::int64_t stride(Location where = {}) const;
  /// Itself if `is_const`. Otherwise its groups are split into the largest that a stride describes.
  ReplicaGrouping const_rg() const;
  /// For each group of `const_rg`, the group that it lies in. Nothing if `is_const`.
  std::optional<std::vector<std::int64_t>> to_device_map() const;
  /// For each group, the first group of `const_rg` that lies in it. Nothing if `is_const`.
  std::optional<std::vector<std::int64_t>> to_host_map() const;

  /// The grouping whose group k holds the k-th member of each of these groups.
  ReplicaGrouping transpose() const;

  /// Compares the Ir and the assignment.
  bool operator==(const ReplicaGrouping& other) const;
  std::size_t hash() const;
  const std::shared_ptr<const runtime::Grouping>& groups() const { return groups_; }

 private:
  std::shared_ptr<detail::IrState> ir_;
  std::shared_ptr<const runtime::Grouping> groups_;
};

}  // namespace abele

template <>
struct std::hash<abele::ReplicaGrouping> {
  std::size_t operator()(const abele::ReplicaGrouping& grouping) const { return grouping.hash(); }
};
