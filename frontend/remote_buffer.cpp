#include "abele/remote_buffer.h"

#include "frontend/op_builder.h"
#include "frontend/sharding.h"

namespace abele {
namespace {

using detail::Blame;
using detail::BufferRow;
using detail::row_of;

ir::TensorType storage_type(const Blame& blame, detail::IrState& state, Shape shape, DType dtype,
                            std::int64_t entries) {
  if (entries < 1) blame.fail<ValueError>("expected at least 1 entry, got {0}", entries);
  // So that an error shows the shape as the user gave it.
  detail::checked_type(blame, state.context(), shape, dtype);
  shape.insert(shape.begin(), entries);
  return detail::checked_type(blame, state.context(), shape, dtype);
}

RemoteBuffer add_buffer(detail::OpBuilder& b, const Shape& shape, DType dtype,
                        std::int64_t entries) {
  detail::IrState& state = b.state();
  const ir::TensorType type = storage_type(b, state, shape, dtype, entries);
  const auto index = static_cast<detail::Index>(state.buffers.size());
  ir::Builder detached(b.getLoc(), state.context());
  auto op = ir::VariableOp::create(detached, llvm::formatv("remote_buffer({0})", index + 1).str(),
                                   type, /*constant=*/false, /*remote=*/true);
  state.declare(op);
  state.buffers.push_back({.op = op});
  b.commit();
  return state.wrap<RemoteBuffer>(index);
}

void retype(const Blame& blame, const RemoteBuffer& buffer, const Shape& shape, DType dtype,
            std::int64_t entries) {
  detail::IrState& state = *buffer.handle().ir();
  BufferRow& row = row_of(buffer);
  const ir::TensorType type = storage_type(blame, state, shape, dtype, entries);
  if (!row.variables.empty()) {
    const auto [entry, variable] = *row.variables.rbegin();
    if (entry >= entries) {
      blame.fail<ValueError>("{0} entries would cut off variable '{1}' in entry {2}", entries,
                             state.tensors[variable].id, entry);
    }
  }
  if (shape != buffer.tensor_shape() || dtype != buffer.tensor_dtype()) {
    if (row.is_used) {
      blame.fail<ValueError>("the buffer is in use for {0}, so it cannot hold {1}",
                             to_string(buffer.tensor_dtype(), buffer.tensor_shape()),
                             to_string(dtype, shape));
    }
    if (shape != buffer.tensor_shape()) row.shard_over.reset();
  }
  row.op.setType(type);
}

}  // namespace

Shape RemoteBuffer::tensor_shape() const {
  return mlir::cast<ir::TensorType>(row_of(*this).op.getType()).getShape().drop_front();
}

DType RemoteBuffer::tensor_dtype() const { return detail::dtype_in(row_of(*this).op.getType()); }

std::int64_t RemoteBuffer::entries() const {
  return mlir::cast<ir::TensorType>(row_of(*this).op.getType()).getDimSize(0);
}

void RemoteBuffer::set_entries(std::int64_t entries, Location where) const {
  retype({"entries", where}, *this, tensor_shape(), tensor_dtype(), entries);
}

Shape RemoteBuffer::meta_shape() const { return row_of(*this).meta_shape; }

void RemoteBuffer::set_meta_shape(const Shape& meta_shape, Location where) const {
  const Blame blame{"meta_shape", where};
  detail::IrState& state = *handle_.ir();
  detail::checked_type(blame, state.context(), meta_shape, tensor_dtype());
  BufferRow& row = row_of(*this);
  for (const detail::Index index : llvm::make_second_range(row.variables)) {
    const auto variable = state.wrap<Tensor>(index);
    if (!variable.is_sharded() || variable.shape() == meta_shape) continue;
    blame.fail<ValueError>("the buffer holds shards of '{0}', whose shape is {1} and not {2}",
                           variable.id(), to_string(variable.shape()), to_string(meta_shape));
  }
  row.meta_shape = meta_shape;
}

void RemoteBuffer::set_remote_buffer_info(DType tensor_dtype, const Shape& tensor_shape,
                                          std::int64_t entries, Location where) const {
  retype({"set_remote_buffer_info", where}, *this, tensor_shape, tensor_dtype, entries);
}

void RemoteBuffer::validate_tensor_matches_buffer(const Tensor& t, std::int64_t num_shards,
                                                  Location where) const {
  const Blame blame{"validate_tensor_matches_buffer", where};
  if (num_shards < 1) blame.fail<ValueError>("expected at least 1 shard, got {0}", num_shards);
  const Shape shape =
      num_shards == 1 ? t.shape() : Shape{detail::shard_size(t.nelms(), num_shards)};
  if (shape == tensor_shape() && t.dtype() == tensor_dtype()) return;
  blame.fail<ValueError>("the buffer holds {0}, but {1}'{2}' is {3}",
                         to_string(tensor_dtype(), tensor_shape()),
                         num_shards == 1 ? "" : "a shard of ", t.id(), to_string(t.dtype(), shape));
}

RemoteBuffer remote_buffer(const Shape& tensor_shape, DType tensor_dtype, std::int64_t entries,
                           Location where) {
  detail::OpBuilder b("remote_buffer", where);
  return add_buffer(b, tensor_shape, tensor_dtype, entries);
}

RemoteBuffer replica_sharded_buffer(const Shape& shape, DType dtype,
                                    const ShardedBufferOptions& options, Location where) {
  detail::OpBuilder b("replica_sharded_buffer", where);
  const ReplicaGrouping grouping = b.grouping(options.replica_grouping);
  const ir::TensorType whole = b.type(detail::shape_per_group(b, shape, grouping), dtype);
  const std::int64_t shards = detail::shard_count(b, grouping, options.shard_over);
  const RemoteBuffer buffer =
      add_buffer(b, {detail::shard_size(whole.getNumElements(), shards)}, dtype, options.entries);
  row_of(buffer).meta_shape = whole.getShape();
  row_of(buffer).shard_over = shards;
  return buffer;
}

}  // namespace abele
