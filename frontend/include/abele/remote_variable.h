#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <type_traits>
#include <utility>
#include <variant>

#include "abele/export.h"
#include "abele/host_array.h"
#include "abele/location.h"
#include "abele/remote_buffer.h"
#include "abele/tensor.h"

// Variables that no device holds whole. Each function gives a handle, through which a Session reads
// and writes the whole value, and which no op takes.
//
// To be sharded, a group's value is flattened, padded with zeros and cut into n parts. Member k of
// the group holds part k % n. A grouping of no constant stride is sharded as its `const_rg`.
namespace abele {
namespace detail {
struct Mapping;
}

/// What a variable starts as: an array or a number to copy, or memory that stays its host copy.
class ABELE_API InitialValue {
 public:
  using Value = std::variant<HostView, Number, std::shared_ptr<const detail::Mapping>>;

  template <std::convertible_to<HostView> Array>
  InitialValue(const Array& data) : value_(HostView(static_cast<const HostView&>(data))) {}
  template <std::convertible_to<Number> Scalar>
  InitialValue(Scalar data) : value_(Number(data)) {}

  /// See `mapped_variable`.
  static InitialValue mapped(const MutableHostView& backing, std::shared_ptr<const void> owner,
                             std::function<void()> flush);
  static InitialValue mapped(const HostView& backing, std::shared_ptr<const void> owner,
                             std::function<void()> flush);
  /// See `shared_variable`.
  static InitialValue shared(const HostView& data, std::shared_ptr<const void> owner);

  const Value& value() const { return value_; }

 private:
  explicit InitialValue(std::shared_ptr<const detail::Mapping> mapping)
      : value_(std::move(mapping)) {}

  Value value_;
};

/// A variable that lives in entry `offset` of the buffer, where `ops::remote_load` and
/// `ops::remote_store` reach it. It must have the entry's dtype and number of elements.
ABELE_API Tensor remote_variable(const InitialValue& data, const RemoteBuffer& remote_buffer,
                                 std::int64_t offset = 0, const VariableOptions& options = {},
                                 Location where = {});

/// The same, but each replica's entry holds one shard, and the buffer gains a `meta_shape`. Unless
/// `replica_sharded_buffer` made it, the shards are the fewest that fit and divide a group.
ABELE_API Tensor remote_replica_sharded_variable(const InitialValue& data,
                                                 const RemoteBuffer& remote_buffer,
                                                 std::int64_t offset = 0,
                                                 const VariableOptions& options = {},
                                                 Location where = {});

struct ShardedVariable {
  Tensor handle;
  /// This replica's part, on the device. Every program may use it, and writes to it last.
  Tensor shard;
};

/// A variable of which each replica keeps one of `options.shard_over` shards.
ABELE_API ShardedVariable replica_sharded_variable(const InitialValue& data,
                                                   const VariableOptions& options = {},
                                                   Location where = {});

namespace detail {

/// What the overloads of `variable` and `mapped_variable` come to.
ABELE_API Tensor resident_variable(const InitialValue& data, const VariableOptions& options,
                                   Location where);

}  // namespace detail
}  // namespace abele
