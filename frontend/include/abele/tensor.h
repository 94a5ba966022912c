#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <type_traits>
#include <unordered_map>
#include <utility>
#include <variant>
#include <vector>

#include "abele/dtype.h"
#include "abele/export.h"
#include "abele/handle.h"
#include "abele/host_array.h"
#include "abele/location.h"
#include "abele/number.h"
#include "abele/replica_grouping.h"
#include "abele/shape.h"

namespace abele {

class Graph;
class Ir;
struct Operand;
struct Subscript;

/// A list of axes. Negative ones count from the end.
using Axes = std::vector<std::int64_t>;

struct TensorSpec {
  Shape shape;
  DType dtype;
  /// Of a shard, the shape of the whole. Otherwise it is empty.
  Shape meta_shape;

  bool operator==(const TensorSpec&) const = default;
};

/// Whose values of a variable the host reads.
enum class RetrievalMode : std::uint8_t { one_per_group, all_replicas };

/// A value in a graph. It is a handle, as in Python: after `a = b`, `a += 1` changes `b`.
class ABELE_API Tensor {
 public:
  explicit Tensor(const detail::Handle& handle) : handle_(handle) {}

  /// The name scopes and the given name, joined by "/". Unique in its graph.
  std::string name() const;
  /// The name, preceded in a subgraph by "<graph>/". Unique in the Ir.
  std::string id() const;
  /// The name of its subgraph, or nothing in a top-level graph.
  std::string scope() const;
  TensorSpec spec() const;
  DType dtype() const;
  Shape shape() const;
  /// Of a shard, the shape of the whole. Otherwise it is empty.
  Shape meta_shape() const;
  std::int64_t rank() const;
  std::int64_t nelms() const;
  /// In bytes, for its dtype and `shape` in row-major order. By default the shape is its own.
  Strides strides(const std::optional<Shape>& shape = {}, Location where = {}) const;
  Graph graph() const;
  Ir ir() const;
  bool is_variable() const;
  bool is_constant() const;
  bool same_as(const Tensor& other) const { return handle_ == other.handle_; }
  /// Whether it is a variable that lives in a remote buffer.
  bool is_remote() const;
  /// Whether it is a shard, or a variable that is cut into shards.
  bool is_sharded() const;

  // These throw TypeError unless it is a variable.
  ReplicaGrouping replica_grouping(Location where = {}) const;
  RetrievalMode retrieval_mode(Location where = {}) const;
  /// That of one group's value.
  Shape shape_on_replica(Location where = {}) const;
  /// That of its data, which has a leading axis if there are several groups.
  Shape shape_on_host(Location where = {}) const;

  // Shorthands for the functions of the same names in `ops`.
  Tensor reshape(const Shape& shape, Location where = {}) const;
  Tensor reshape_(const Shape& shape, Location where = {}) const;
  Tensor flatten(Location where = {}) const;
  Tensor flatten_(Location where = {}) const;
  Tensor transpose(const std::optional<Axes>& permutation = {}, Location where = {}) const;
  Tensor transpose_(const std::optional<Axes>& permutation = {}, Location where = {}) const;
  Tensor T(Location where = {}) const { return transpose({}, where); }
  Tensor T_(Location where = {}) const { return transpose_({}, where); }
  Tensor detach(Location where = {}) const;
  Tensor detach_(Location where = {}) const;

  /// The main diagonal of a matrix.
  Tensor diag(Location where = {}) const;
  /// A copy of the part that `key` selects: `t.at({-1, all, range(0, 8, 2)})`. See subscript.h.
  Tensor at(const std::vector<Subscript>& key, Location where = {}) const;
  /// Overwrites that part with `value`, which broadcasts. Of repeated indices, the last wins.
  void set(const std::vector<Subscript>& key, const Operand& value, Location where = {}) const;

  const detail::Handle& handle() const { return handle_; }

 private:
  detail::Handle handle_;
};

}  // namespace abele

// In containers, a tensor stands for its identity.
template <>
struct std::hash<abele::Tensor> : abele::detail::HandleHash {};
template <>
struct std::equal_to<abele::Tensor> : abele::detail::SameHandle {};

namespace abele {

template <typename Value>
using TensorMap = std::unordered_map<Tensor, Value>;

/// A tensor, or host data that becomes a constant of the dtype that its use calls for. It notes the
/// line where it was written, which is how operators learn theirs.
struct Operand {
  std::variant<Tensor, Number, HostView> value;
  Location where;

  Operand(const Tensor& tensor, Location where = {}) : value(tensor), where(where) {}
  Operand(Number number, Location where = {}) : value(number), where(where) {}
  template <typename T>
    requires std::is_arithmetic_v<T>
  Operand(T number, Location where = {}) : value(Number(number)), where(where) {}
  Operand(HostView data, Location where = {}) : value(std::move(data)), where(where) {}
  Operand(const HostArray& data, Location where = {}) : value(data.view()), where(where) {}
};

// Operands broadcast as in NumPy. Tensors are never promoted: their dtypes must be equal.
ABELE_API Tensor operator+(const Operand& lhs, const Operand& rhs);
ABELE_API Tensor operator-(const Operand& lhs, const Operand& rhs);
ABELE_API Tensor operator*(const Operand& lhs, const Operand& rhs);
ABELE_API Tensor operator/(const Operand& lhs, const Operand& rhs);
/// `ops::fmod`.
ABELE_API Tensor operator%(const Operand& lhs, const Operand& rhs);
ABELE_API Tensor operator<(const Operand& lhs, const Operand& rhs);
ABELE_API Tensor operator<=(const Operand& lhs, const Operand& rhs);
ABELE_API Tensor operator>(const Operand& lhs, const Operand& rhs);
ABELE_API Tensor operator>=(const Operand& lhs, const Operand& rhs);
/// Logical, not bitwise.
ABELE_API Tensor operator&(const Operand& lhs, const Operand& rhs);
ABELE_API Tensor operator|(const Operand& lhs, const Operand& rhs);
ABELE_API Tensor operator~(const Operand& operand);
ABELE_API Tensor operator-(const Operand& operand);

// These write to the tensor, so every handle and view of it sees the change.
ABELE_API Tensor operator+=(const Tensor& target, const Operand& rhs);
ABELE_API Tensor operator-=(const Tensor& target, const Operand& rhs);
ABELE_API Tensor operator*=(const Tensor& target, const Operand& rhs);
ABELE_API Tensor operator/=(const Tensor& target, const Operand& rhs);

struct DataOptions {
  /// By default that of the data. A plain number is bool, int64, uint64 or float64.
  std::optional<DType> dtype;
  std::optional<std::string> name;
  /// Narrows 64-bit data to 32 bits, unless `dtype` is given.
  bool downcast = true;
  /// Only with a float8 `dtype`: see `fp8_utils::host_pow2scale_cast_to_fp8`.
  std::optional<int> log2_scale;
  std::optional<bool> nan_on_overflow;
};

/// DataOptions, and how the replicas hold a variable.
struct VariableOptions {
  std::optional<DType> dtype;
  std::optional<std::string> name;
  bool downcast = true;
  /// The members of a group start with one value. With several groups, the first axis of the data
  /// counts them. By default all replicas are one group.
  std::optional<ReplicaGrouping> replica_grouping;
  /// Only for `replica_sharded_variable`. It must divide the size of a group, which is the default.
  std::optional<std::int64_t> shard_over;
  RetrievalMode retrieval_mode = RetrievalMode::one_per_group;
  std::optional<int> log2_scale;
  std::optional<bool> nan_on_overflow;
};

/// State that lasts from run to run, starting as a copy of `data`. Make it in a top-level graph;
/// every top-level graph of the Ir may use it.
ABELE_API Tensor variable(const HostView& data, const VariableOptions& options = {},
                          Location where = {});
ABELE_API Tensor variable(Number data, const VariableOptions& options = {}, Location where = {});

/// A copy of `data` in the current graph.
ABELE_API Tensor constant(const HostView& data, const DataOptions& options = {},
                          Location where = {});
ABELE_API Tensor constant(Number data, const DataOptions& options = {}, Location where = {});

}  // namespace abele
