#include "frontend/op_builder.h"

#include <algorithm>
#include <exception>
#include <utility>
#include <variant>

#include "frontend/current.h"
#include "frontend/host_data.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/SmallPtrSet.h"

namespace abele::detail {
namespace {

/// Whether each element of the result comes from the elements at that position in the operands.
bool keeps_positions(mlir::Operation* op) {
  if (auto view = mlir::dyn_cast<ir::ViewOp>(op)) {
    return view->getOperand(0).getType() == view.getType() && !view.getPermutation();
  }
  return mlir::isa<ir::ElementwiseOpInterface, ir::GeluOp, ir::GeluGradOp, ir::GeluErfOp,
                   ir::GeluErfGradOp, ir::PrintGradientOp, ir::SurrogateOp>(op);
}

}  // namespace

OpBuilder::OpBuilder(std::string_view function, Location where)
    : OpBuilder({function, where}, current_graph({function, where})) {}

OpBuilder::OpBuilder(const Blame& blame, const Graph& graph)
    : ir::Builder(graph.handle().ir()->location(blame.where), row_of(graph).op.getReturn()),
      Blame(blame),
      graph_(graph),
      last_kept_(getInsertionPoint()->getPrevNode()),
      tensors_before_(row_of(graph).tensors.size()),
      exceptions_before_(std::uncaught_exceptions()) {}

OpBuilder::~OpBuilder() noexcept(false) {
  if (!committed_) {
    roll_back();
  } else if (std::uncaught_exceptions() == exceptions_before_) {
    record();
  }
}

void OpBuilder::record() {
  IrState& tables = state();
  GraphRow& graph = row_of(graph_);
  llvm::SmallPtrSet<mlir::Operation*, 4> constants;
  for (const Index index : llvm::drop_begin(graph.tensors, tensors_before_)) {
    const TensorRow& tensor = tables.tensors[index];
    if (tensor.role == TensorRow::Role::constant) {
      constants.insert(tensor.value.getDefiningOp());
    } else if (!tensor.as_input) {
      record_.outputs.push_back(index);
    }
  }
  llvm::SmallVector<mlir::Operation*> parts;
  for (mlir::Operation* op = getInsertionPoint()->getPrevNode(); op != nullptr && op != last_kept_;
       op = op->getPrevNode()) {
    if (!constants.contains(op) && !mlir::isa<ir::VariableRefOp>(op)) parts.push_back(op);
  }
  if (parts.empty()) return;
  record_.kind = function;
  record_.block = current_sequence_block();
  const Index op = tables.add_op(graph_.handle().index(), std::move(record_), parts);
  // A copy, since a hook may add or remove hooks.
  for (const auto& [handle, hook] : std::map(graph.hooks)) {
    if (graph.hooks.contains(handle)) hook(describe_op(tables, op));
  }
}

void OpBuilder::roll_back() {
  mlir::Operation& end = *getInsertionPoint();
  while (end.getPrevNode() != last_kept_) {
    if (auto ref = mlir::dyn_cast<ir::VariableRefOp>(end.getPrevNode())) {
      row_of(graph_).variable_refs.erase(ref.getVariableAttr().getAttr());
    }
    end.getPrevNode()->erase();
  }
}

Tensor OpBuilder::local(const Tensor& tensor) {
  if (tensor.handle().ir() != graph_.handle().ir()) {
    fail<ValueError>("tensor '{0}' belongs to another Ir", tensor.id());
  }
  if (const Holding& holding = row_of(tensor).holding; holding.is_handle()) {
    fail<ValueError>(
        "'{0}' is only the host's handle to a {1}", tensor.id(),
        holding.entry ? "remote variable; use remote_load" : "sharded variable; use its shard");
  }
  if (graph_.contains(tensor)) return tensor;
  if (!row_of(graph_).lifts_captures) {
    fail<ValueError>("tensor '{0}' belongs to graph '{1}', not to the current graph '{2}'{3}",
                     tensor.name(), tensor.graph().name(), graph_.name(),
                     graph_.is_program() ? "" : "; pass it as an input");
  }
  return state().wrap<Tensor>(state().capture(graph_.handle().index(), tensor.handle().index()));
}

ir::Term OpBuilder::use(const Tensor& tensor, Accepts accepts) {
  const Tensor own = local(tensor);
  record_.inputs.push_back(own.handle().index());
  const TensorRow& row = row_of(own);
  const ir::Term value = row.is_shared_by_programs() ? variable_ref(row) : term(row.value);
  require(value, accepts);
  if (!row.meta_shape.empty()) shards_[value] = row.meta_shape;
  return value;
}

ir::VariableOp OpBuilder::use(const RemoteBuffer& buffer) {
  if (buffer.handle().ir() != graph_.handle().ir()) {
    fail<ValueError>("remote buffer {0} belongs to another Ir", buffer.remote_buffer_id());
  }
  buffers_.push_back(buffer.handle().index());
  return row_of(buffer).op;
}

ReplicaGrouping OpBuilder::grouping(const std::optional<ReplicaGrouping>& given) {
  relies_on_replicas_ = true;
  const Ir owner = graph_.ir();
  if (!given) return owner.replica_grouping();
  if (given->ir() != owner) fail<ValueError>("the grouping belongs to another Ir");
  const std::int64_t replicas = given->num_groups() * given->group_size();
  if (replicas != owner.replication_factor()) {
    fail<ValueError>("the grouping is of {0} replicas, but the Ir now has {1}", replicas,
                     owner.replication_factor());
  }
  return *given;
}

ir::Term OpBuilder::member_index(const ReplicaGrouping& grouping) {
  const ir::TensorType scalar = type({}, int32);
  if (grouping.group_size() == 1) return constant(scalar, 0);
  // The symbol is declared on commit.
  auto read = ir::ReadOp::create(*this, scalar, "");
  member_indices_.emplace_back(read, grouping);
  return term(read);
}

ir::Term OpBuilder::variable_ref(const TensorRow& variable) {
  mlir::Value& ref = row_of(graph_).variable_refs[variable.symbol];
  if (!ref) ref = make<ir::VariableRefOp>(variable.type, variable.symbol.getValue());
  return term(ref);
}

ir::Term OpBuilder::use(const Operand& operand, DType dtype) {
  if (const auto* tensor = std::get_if<Tensor>(&operand.value)) return use(*tensor);
  return add_constant(fitted(*this, array_of(operand), dtype));
}

ir::Term OpBuilder::add_constant(HostArray data, const std::optional<std::string>& name) {
  const ir::TensorType result = type(data.shape(), data.dtype());
  const mlir::TypedAttr number = sole_value(data, result.getElementType());
  // The symbol is declared on commit.
  const ir::Term value =
      number ? make<ir::ConstantOp>(result, number) : make<ir::ReadOp>(result, "");
  constants_.push_back({value, scoped_name(name), std::move(data), record_.inputs.size()});
  record_.inputs.emplace_back();
  return value;
}

ir::Term OpBuilder::filled(mlir::Value like, const HostView& number) {
  const HostArray data = fitted(*this, number, dtype_in(like.getType()));
  return make<ir::ConstantOp>(like.getType(), sole_value(data, ir::element_of(like)));
}

ir::TensorType OpBuilder::type(llvm::ArrayRef<std::int64_t> shape, DType dtype) {
  return checked_type(*this, getContext(), shape, dtype);
}

void OpBuilder::require(mlir::Value value, Accepts accepts) const {
  const DType dtype = dtype_in(value.getType());
  const auto expect = [&](bool fits, std::string_view kind) {
    if (fits) return;
    fail<TypeError>("expected {0} tensor, got {1}{2}", kind, describe(value),
                    is_float8(dtype) ? "; float8 is for storage, so cast it first" : "");
  };
  switch (accepts) {
    case Accepts::anything: break;
    case Accepts::numbers: expect(is_int(dtype) || is_wider_than_float8(dtype), "a numeric"); break;
    case Accepts::integers: expect(is_int(dtype), "an integer"); break;
    case Accepts::floats: expect(is_wider_than_float8(dtype), "a floating-point"); break;
  }
}

void OpBuilder::require_same_dtype(mlir::Value lhs, mlir::Value rhs) const {
  if (ir::element_of(lhs) != ir::element_of(rhs)) {
    reject<TypeError>("dtypes differ: lhs {0}, rhs {1}; cast one of them", describe(lhs),
                      describe(rhs));
  }
}

std::int64_t OpBuilder::resolve_axis(mlir::Value value, std::int64_t axis) const {
  const std::int64_t rank = ir::rank_of(value);
  if (axis < -rank || axis >= rank) {
    fail<ValueError>("axis {0} is out of range for {1}", axis, describe(value));
  }
  return axis < 0 ? axis + rank : axis;
}

Axes OpBuilder::resolve_axes(mlir::Value value, const Axes& axes) const {
  Axes resolved;
  for (const std::int64_t given : axes) {
    const std::int64_t axis = resolve_axis(value, given);
    if (llvm::is_contained(resolved, axis)) {
      fail<ValueError>("axes {0} name axis {1} of {2} twice", to_string(axes), axis,
                       describe(value));
    }
    resolved.push_back(axis);
  }
  return resolved;
}

Shape OpBuilder::common_shape(mlir::Value lhs, mlir::Value rhs, std::size_t ignored) const {
  const bool lhs_is_longer = ir::rank_of(lhs) >= ir::rank_of(rhs);
  Shape shape = ir::shape_of(lhs_is_longer ? lhs : rhs).drop_back(ignored);
  const auto shorter = ir::shape_of(lhs_is_longer ? rhs : lhs).drop_back(ignored);
  for (const auto [size, other] : llvm::zip(llvm::reverse(shape), llvm::reverse(shorter))) {
    if (size == 1) size = other;
    if (other != 1 && other != size) {
      reject<ValueError>("shapes do not broadcast: lhs {0}, rhs {1}", describe(lhs), describe(rhs));
    }
  }
  return shape;
}

ir::Term OpBuilder::expand(mlir::Value value, llvm::ArrayRef<std::int64_t> shape) {
  return broadcast_to(value, type(shape, dtype_in(value.getType())).getShape());
}

void OpBuilder::assign(mlir::Value target, mlir::Value value) {
  if (target.getType() != value.getType()) {
    fail<ValueError>("cannot write {0} in place to {1}", describe(value), describe(target));
  }
  propagated_meta_shape({target, value});
  ir::AssignOp::create(*this, target, value);
}

Shape OpBuilder::common_meta_shape(const Shape& lhs, const Shape& rhs) const {
  if (!lhs.empty() && !rhs.empty() && lhs != rhs) {
    reject<ValueError>("these are shards of different tensors: their meta_shapes are {0} and {1}",
                       to_string(lhs), to_string(rhs));
  }
  return lhs.empty() ? rhs : lhs;
}

Shape OpBuilder::propagated_meta_shape(mlir::ValueRange results) const {
  if (meta_shape_) return *meta_shape_;
  if (shards_.empty()) return {};
  Shape found;
  llvm::SetVector<mlir::Value> sources(results.begin(), results.end());
  for (std::size_t next = 0; next < sources.size(); ++next) {
    const mlir::Value value = sources[next];
    found = common_meta_shape(found, shards_.lookup(value));
    mlir::Operation* op = value.getDefiningOp();
    if (!state().has_tensor(value) && keeps_positions(op)) sources.insert_range(op->getOperands());
  }
  return found;
}

void OpBuilder::commit() {
  for (Constant& constant : std::exchange(constants_, {})) {
    record_.inputs[constant.input] = state().add_constant(graph_.handle().index(), constant.value,
                                                          constant.name, std::move(constant.data));
  }
  for (auto& [read, grouping] : std::exchange(member_indices_, {})) {
    read.setVariable(state().member_index(grouping, getLoc()));
  }
  for (const Index buffer : buffers_) state().buffers[buffer].is_used = true;
  if (relies_on_replicas_) {
    state().assumed_replicas.try_emplace(
        state().replication.total, llvm::formatv("{0} at {1}", function, ir::describe(getLoc())));
  }
  committed_ = true;
}

Tensor OpBuilder::finish(mlir::Value value, const std::optional<std::string>& name) {
  Shape meta_shape = propagated_meta_shape(value);
  commit();
  if (state().has_tensor(value) || value.getDefiningOp<ir::VariableRefOp>()) {
    value = make<ir::CopyOp>(value);
  }
  const Index index = state().add_tensor(graph_.handle().index(), value, scoped_name(name));
  state().tensors[index].meta_shape = std::move(meta_shape);
  return state().wrap<Tensor>(index);
}

Tensor OpBuilder::finish_in_place(mlir::Value target, mlir::Value value) {
  assign(target, value);
  set_meta_shape(propagated_meta_shape({target, value}));
  return finish(make<ir::ViewOp>(target.getType(), target, mlir::DenseI64ArrayAttr()));
}

}  // namespace abele::detail
