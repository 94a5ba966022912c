#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "abele/export.h"
#include "abele/location.h"
#include "abele/replica_grouping.h"
#include "abele/tensor.h"

// What the replicas of each `group` do together; by default they are all one group. Its n members
// rank by their replica index, and must all reach the same collectives in the same order.
//
// An `op` is "add", "mean", "mul", "min", "max", "square_add" (the sum of squares), "and" or "or".
// The result keeps the dtype, so the last two give 0 or 1. Terms combine in the order of the ranks.
namespace abele::ops::collectives {

struct AllReduceOptions {
  std::string op = "add";
  std::optional<ReplicaGrouping> group;
};

/// The reduction of the members' `t`, element by element.
ABELE_API Tensor replicated_all_reduce(const Tensor& t, const AllReduceOptions& options = {},
                                       Location where = {});
ABELE_API Tensor replicated_all_reduce_(const Tensor& t, const AllReduceOptions& options = {},
                                        Location where = {});

struct ReduceScatterOptions {
  std::string op = "add";
  std::optional<ReplicaGrouping> group;
  /// Makes the result a shard, whose `meta_shape` is the shape of `t`.
  bool configure_output_for_replicated_tensor_sharding = false;
};

/// The reduction is flattened, padded with zeros and cut into n chunks. Member k gets chunk k.
ABELE_API Tensor replicated_reduce_scatter(const Tensor& t,
                                           const ReduceScatterOptions& options = {},
                                           Location where = {});

/// Such a chunk of the replica's own `t`, as a shard. Its gradient is that of `replicated_slice`.
ABELE_API Tensor replica_sharded_slice(const Tensor& t,
                                       const std::optional<ReplicaGrouping>& group = {},
                                       Location where = {});

struct ReplicatedSliceOptions {
  std::int64_t axis = 0;
  std::optional<ReplicaGrouping> group;
};

/// On member k, the k-th of n equal parts of its own `t`. An axis of length n is dropped. The
/// members are taken to hold the same `t`, so the gradient is gathered from them all.
ABELE_API Tensor replicated_slice(const Tensor& t, const ReplicatedSliceOptions& options = {},
                                  Location where = {});

struct AllGatherOptions {
  std::int64_t axis = 0;
  std::optional<ReplicaGrouping> group;
  /// "concat" joins along `axis`, and "new_axis" along a new first one. "meta_shape" restores what
  /// was cut into shards. "auto" is that if `t` has a `meta_shape`, and otherwise "concat".
  std::string output_shape = "auto";
};

/// Every member's `t`, in the order of their ranks.
ABELE_API Tensor replicated_all_gather(const Tensor& t, const AllGatherOptions& options = {},
                                       Location where = {});

struct BroadcastOptions {
  std::int64_t root = 0;
  std::optional<ReplicaGrouping> group;
};

/// The `t` of the member whose rank is `root`.
ABELE_API Tensor broadcast(const Tensor& t, const BroadcastOptions& options = {},
                           Location where = {});

struct AllToAllOptions {
  std::int64_t split_axis = 0;
  std::int64_t concat_axis = 0;
  std::optional<ReplicaGrouping> group;
};

/// Each member cuts `t` into n equal parts along `split_axis`, and sends part k to member k, which
/// joins what it gets along `concat_axis`.
ABELE_API Tensor all_to_all(const Tensor& t, const AllToAllOptions& options = {},
                            Location where = {});

/// The ranks of a source and a target.
using Route = std::pair<std::int64_t, std::int64_t>;

/// Sends `t` along each of `pairs`, whose targets must differ. A member that is no target gets
/// zeros.
ABELE_API Tensor permute(const Tensor& t, const std::vector<Route>& pairs,
                         const std::optional<ReplicaGrouping>& group = {}, Location where = {});

/// Waits until every member is here.
ABELE_API void barrier(const std::optional<ReplicaGrouping>& group = {}, Location where = {});

// These three stay within one replica. `ts` have one shape and dtype, and each gives one result.

/// Copies of the reduction of `ts`.
ABELE_API std::vector<Tensor> all_reduce(const std::vector<Tensor>& ts,
                                         const std::string& op = "add", Location where = {});
/// Copies of `ts`, with the gradient of `all_reduce`.
ABELE_API std::vector<Tensor> all_reduce_identical_inputs(const std::vector<Tensor>& ts,
                                                          const std::string& op = "add",
                                                          Location where = {});
/// `all_reduce`, with the gradient of copies of `ts`.
ABELE_API std::vector<Tensor> all_reduce_identical_grad_inputs(const std::vector<Tensor>& ts,
                                                               const std::string& op = "add",
                                                               Location where = {});

}  // namespace abele::ops::collectives
