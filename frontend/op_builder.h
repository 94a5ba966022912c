#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "abele/graph.h"
#include "abele/remote_buffer.h"
#include "abele/replica_grouping.h"
#include "abele/tensor.h"
#include "frontend/errors.h"
#include "frontend/ir_state.h"
#include "frontend/types.h"
#include "ir/builder.h"

namespace abele::detail {

/// The dtypes that an op takes.
enum class Accepts : std::uint8_t { anything, numbers, integers, floats };

/// Appends what one call of the user's makes to the current graph, as a transaction: unless it
/// ends in `commit` or one of the methods that return a Tensor, it leaves no trace.
class OpBuilder : public ir::Builder, public Blame {
 public:
  OpBuilder(std::string_view function, Location where);
  OpBuilder(const OpBuilder&) = delete;
  OpBuilder& operator=(const OpBuilder&) = delete;
  /// Records a committed op and runs the graph's hooks, which may throw.
  ~OpBuilder() noexcept(false);

  IrState& state() const { return *graph_.handle().ir(); }
  const Graph& graph() const { return graph_; }

  /// `tensor`, which must belong to the current graph, or else the input that captures it.
  Tensor local(const Tensor& tensor);
  /// The value of `local(tensor)`.
  ir::Term use(const Tensor& tensor, Accepts accepts = Accepts::anything);
  /// The same, or for host data a new constant of `dtype`.
  ir::Term use(const Operand& operand, DType dtype);
  /// The declaration of `buffer`, whose shape and dtype are final from then on.
  ir::VariableOp use(const RemoteBuffer& buffer);
  ir::Term add_constant(HostArray data, const std::optional<std::string>& name = {});
  /// `number`, which has one element and must fit, in every element of a tensor like `like`.
  ir::Term filled(mlir::Value like, const HostView& number);

  /// `given`, or else one group of all replicas. The Ir then relies on its number of replicas.
  ReplicaGrouping grouping(const std::optional<ReplicaGrouping>& given);
  /// This replica's rank in its group, as an int32 scalar.
  ir::Term member_index(const ReplicaGrouping& grouping);

  ir::TensorType type(llvm::ArrayRef<std::int64_t> shape, DType dtype);
  void require(mlir::Value value, Accepts accepts) const;
  void require_same_dtype(mlir::Value lhs, mlir::Value rhs) const;
  /// `axis` of `value`, counted from the front.
  std::int64_t resolve_axis(mlir::Value value, std::int64_t axis) const;
  /// The same for several axes, which must differ.
  Axes resolve_axes(mlir::Value value, const Axes& axes) const;
  /// The shape to which both broadcast, less the last `ignored` axes of each.
  Shape common_shape(mlir::Value lhs, mlir::Value rhs, std::size_t ignored = 0) const;
  /// As `broadcast_to`, but the result must be within the limits on size.
  ir::Term expand(mlir::Value value, llvm::ArrayRef<std::int64_t> shape);

  /// Overwrites the storage of `target`.
  void assign(mlir::Value target, mlir::Value value);

  /// Gives the op's results this meta_shape. Otherwise a result has that of the shards from which
  /// it is computed element by element.
  void set_meta_shape(Shape meta_shape) { meta_shape_ = std::move(meta_shape); }
  /// Whichever is not empty. Two that differ are rejected.
  Shape common_meta_shape(const Shape& lhs, const Shape& rhs) const;

  void commit();
  /// A tensor with storage of its own, unless `value` is a view.
  Tensor finish(mlir::Value value, const std::optional<std::string>& name = {});
  /// Writes `value` to `target`, and returns an alias of it.
  Tensor finish_in_place(mlir::Value target, mlir::Value value);

 protected:
  /// Makes the op's inputs and outputs those of a site.
  void set_site(Index site) { record_.site = site; }

 private:
  struct Constant {
    mlir::Value value;
    std::string name;
    HostArray data;
    /// Its position among the op's inputs.
    std::size_t input;
  };

  OpBuilder(const Blame& blame, const Graph& graph);
  ir::Term variable_ref(const TensorRow& variable);
  Shape propagated_meta_shape(mlir::ValueRange results) const;
  void roll_back();
  void record();

  Graph graph_;
  /// The graph's last op before this transaction, if it had one.
  mlir::Operation* last_kept_;
  std::vector<Constant> constants_;
  /// The meta_shape of each operand that has one.
  llvm::SmallDenseMap<mlir::Value, Shape, 2> shards_;
  std::optional<Shape> meta_shape_;
  // What `commit` will note in the Ir.
  std::vector<std::pair<ir::ReadOp, ReplicaGrouping>> member_indices_;
  std::vector<Index> buffers_;
  bool relies_on_replicas_ = false;
  OpRow record_;
  std::size_t tensors_before_;
  int exceptions_before_;
  bool committed_ = false;
};

}  // namespace abele::detail
