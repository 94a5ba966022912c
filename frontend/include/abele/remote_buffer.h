#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "abele/export.h"
#include "abele/handle.h"
#include "abele/location.h"
#include "abele/replica_grouping.h"
#include "abele/tensor.h"

namespace abele {

/// Numbered tensors of one shape, outside the device's memory. Each replica has its own, which
/// start as zeros and last from run to run. Any graph of the Ir may load and store them.
class ABELE_API RemoteBuffer {
 public:
  explicit RemoteBuffer(const detail::Handle& handle) : handle_(handle) {}

  /// Counts from 1 in each Ir.
  std::int64_t remote_buffer_id() const { return std::int64_t{handle_.index()} + 1; }
  Shape tensor_shape() const;
  DType tensor_dtype() const;

  std::int64_t entries() const;
  /// Throws ValueError if that would leave no entry, or cut off a variable's.
  void set_entries(std::int64_t entries, Location where = {}) const;

  /// That of the tensors loaded from it: the shape of the whole, if the entries are shards.
  Shape meta_shape() const;
  /// Throws ValueError if it holds the shards of a variable of another shape.
  void set_meta_shape(const Shape& meta_shape, Location where = {}) const;

  /// The shape and dtype cannot change once an op or a variable uses the buffer.
  void set_remote_buffer_info(DType tensor_dtype, const Shape& tensor_shape, std::int64_t entries,
                              Location where = {}) const;

  /// Throws ValueError unless `t`, or else each of its `num_shards` shards, is what an entry holds.
  void validate_tensor_matches_buffer(const Tensor& t, std::int64_t num_shards = 1,
                                      Location where = {}) const;

  bool operator==(const RemoteBuffer&) const = default;
  const detail::Handle& handle() const { return handle_; }

 private:
  detail::Handle handle_;
};

/// A new buffer of the current graph's Ir.
ABELE_API RemoteBuffer remote_buffer(const Shape& tensor_shape, DType tensor_dtype,
                                     std::int64_t entries = 1, Location where = {});

struct ShardedBufferOptions {
  /// By default, one group of all replicas.
  std::optional<ReplicaGrouping> replica_grouping;
  /// The number of shards. It must divide the size of a group, which is the default.
  std::optional<std::int64_t> shard_over;
  std::int64_t entries = 1;
};

/// A buffer whose entries each hold one shard of a variable whose host data has `shape`. With
/// several groups, the first axis of `shape` counts them.
ABELE_API RemoteBuffer replica_sharded_buffer(const Shape& shape, DType dtype,
                                              const ShardedBufferOptions& options = {},
                                              Location where = {});

}  // namespace abele

template <>
struct std::hash<abele::RemoteBuffer> : abele::detail::HandleHash {};
