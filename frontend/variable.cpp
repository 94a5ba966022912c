// Every kind of variable: resident, mapped, remote and sharded.

#include <utility>
#include <variant>

#include "abele/mapped_variable.h"
#include "abele/remote_variable.h"
#include "frontend/current.h"
#include "frontend/host_data.h"
#include "frontend/mapping.h"
#include "frontend/op_builder.h"
#include "frontend/sharding.h"
#include "runtime/replicas/grouping.h"

namespace abele {
namespace {

using detail::describe;
using detail::Index;
using detail::Mapping;
using detail::row_of;
using detail::TensorRow;

/// Checks a new variable against its options, and then against the place where it is to live.
class VariableBuilder : public detail::OpBuilder {
 public:
  VariableBuilder(std::string_view function, const InitialValue& data,
                  const VariableOptions& options, Location where)
      : OpBuilder(function, where),
        conversion_{options.dtype, options.name, options.downcast, options.log2_scale,
                    options.nan_on_overflow},
        view_(take(data)),
        given_grouping_(options.replica_grouping) {
    if (!graph().is_program()) {
      fail<ValueError>("'{0}' is a subgraph; make the variable in the main graph and pass it in",
                       graph().name());
    }
    const DType dtype = detail::stored_dtype(*this, view_.dtype(), conversion_);
    row_.graph = graph().handle().index();
    row_.role = TensorRow::Role::variable;
    row_.type = type(view_.shape(), dtype);
    row_.holding.retrieval_mode = options.retrieval_mode;
    if (given_grouping_) {
      const ReplicaGrouping groups = replica_grouping();
      row_.type = type(detail::shape_per_group(*this, view_.shape(), groups), dtype);
      row_.holding.groups = groups.groups();
    }
    if (row_.mapping) check_mapping(dtype);
  }

  /// That of one group's value.
  ir::TensorType whole() const { return row_.type; }
  ReplicaGrouping replica_grouping() { return grouping(given_grouping_); }

  void cut_into(std::int64_t shards) {
    const ReplicaGrouping sets = graph().ir().replica_grouping(
        {.stride = replica_grouping().const_rg().stride(), .group_size = shards});
    row_.holding.shard_sets = sets.groups();
  }

  /// Claims an entry, and returns how many elements it has.
  std::int64_t place_in(const RemoteBuffer& buffer, std::int64_t offset) {
    ir::VariableOp storage = use(buffer);
    if (offset < 0 || offset >= buffer.entries()) {
      fail<ValueError>("offset {0} is out of range for a buffer of {1} entries", offset,
                       buffer.entries());
    }
    const auto& variables = row_of(buffer).variables;
    if (const auto taken = variables.find(offset); taken != variables.end()) {
      fail<ValueError>("entry {0} of the buffer holds variable '{1}' already", offset,
                       state().tensors[taken->second].id);
    }
    if (buffer.tensor_dtype() != detail::dtype_in(whole())) mismatch(buffer, "their dtypes differ");
    row_.symbol = storage.getSymNameAttr();
    row_.holding.entry = offset;
    return type(buffer.tensor_shape(), buffer.tensor_dtype()).getNumElements();
  }

  [[noreturn]] void mismatch(const RemoteBuffer& buffer, std::string_view reason) const {
    fail<ValueError>("the variable is {0} and the buffer holds {1}: {2}", describe(whole()),
                     to_string(buffer.tensor_dtype(), buffer.tensor_shape()), reason);
  }

  /// Comes after every check, so that data is not copied only to be refused.
  Tensor add() {
    if (!row_.mapping) {
      const auto folder = row_.holding.entry ? state().options.remote_dir : std::nullopt;
      row_.data =
          std::make_shared<HostArray>(detail::stored_copy(*this, view_, conversion_, folder));
    }
    commit();
    return state().wrap<Tensor>(
        state().add_variable(std::move(row_), detail::scoped_name(conversion_.name), getLoc()));
  }

  Tensor add_to(const RemoteBuffer& buffer) {
    const Tensor handle = add();
    row_of(buffer).variables.emplace(row_of(handle).holding.entry.value_or(0),
                                     handle.handle().index());
    return handle;
  }

 private:
  HostView take(const InitialValue& data) {
    if (const auto* view = std::get_if<HostView>(&data.value())) return *view;
    if (const auto* number = std::get_if<Number>(&data.value())) {
      return number_.emplace(detail::array_of(*number)).view();
    }
    row_.mapping = std::get<std::shared_ptr<const Mapping>>(data.value());
    return row_.mapping->view;
  }

  void check_mapping(DType dtype) {
    if (dtype != view_.dtype()) {
      fail<ValueError>("mapped data is never converted, so {0} cannot become {1}",
                       name_of(view_.dtype()), name_of(dtype));
    }
    if (!view_.is_contiguous()) {
      fail<ValueError>("mapped data must be row-major, but shape {0} has strides {1}",
                       to_string(view_.shape()), to_string(view_.strides()));
    }
    if (row_.holding.retrieval_mode != RetrievalMode::all_replicas ||
        row_.mapping->use == Mapping::Use::shared)
      return;
    if (const std::int64_t members = replica_grouping().group_size(); members > 1) {
      fail<ValueError>(
          "mapped data has room for one value per group, but 'all_replicas' would read {0}",
          members);
    }
  }

  TensorRow row_{};
  DataOptions conversion_;
  /// What `view_` borrows, if the data is a plain number.
  std::optional<HostArray> number_;
  HostView view_;
  std::optional<ReplicaGrouping> given_grouping_;
};

void refuse_shard_over(const VariableBuilder& b, const VariableOptions& options) {
  if (options.shard_over) b.fail<ValueError>("shard_over is for replica_sharded_variable");
}

/// How many shards of the variable the entries of `buffer` are, which have `room` elements each.
std::int64_t shards_in(VariableBuilder& b, const RemoteBuffer& buffer, std::int64_t room) {
  const std::optional<std::int64_t> shard_over = row_of(buffer).shard_over;
  const std::int64_t most = detail::shard_count(b, b.replica_grouping(), shard_over);
  for (std::int64_t shards = shard_over.value_or(1); shards <= most; ++shards) {
    if (most % shards == 0 && detail::shard_size(b.whole().getNumElements(), shards) <= room) {
      return shards;
    }
  }
  b.mismatch(buffer, llvm::formatv("even {0} shards would not fit", most).str());
}

const detail::Holding& holding_of(const detail::Blame& blame, const Tensor& tensor) {
  if (!tensor.is_variable()) blame.fail<TypeError>("'{0}' is no variable", tensor.id());
  return row_of(tensor).holding;
}

}  // namespace

InitialValue InitialValue::mapped(const MutableHostView& backing, std::shared_ptr<const void> owner,
                                  std::function<void()> flush) {
  return InitialValue(std::make_shared<const Mapping>(
      Mapping{backing, Mapping::Use::writable, std::move(owner), std::move(flush)}));
}

InitialValue InitialValue::mapped(const HostView& backing, std::shared_ptr<const void> owner,
                                  std::function<void()> flush) {
  return InitialValue(std::make_shared<const Mapping>(
      Mapping{backing, Mapping::Use::read_only, std::move(owner), std::move(flush)}));
}

InitialValue InitialValue::shared(const HostView& data, std::shared_ptr<const void> owner) {
  return InitialValue(
      std::make_shared<const Mapping>(Mapping{data, Mapping::Use::shared, std::move(owner)}));
}

Tensor detail::resident_variable(const InitialValue& data, const VariableOptions& options,
                                 Location where) {
  VariableBuilder b("variable", data, options, where);
  refuse_shard_over(b, options);
  return b.add();
}

Tensor variable(const HostView& data, const VariableOptions& options, Location where) {
  return detail::resident_variable(data, options, where);
}

Tensor variable(Number data, const VariableOptions& options, Location where) {
  return detail::resident_variable(data, options, where);
}

Tensor mapped_variable(const MutableHostView& backing, std::shared_ptr<const void> owner,
                       std::function<void()> flush, const VariableOptions& options,
                       Location where) {
  return detail::resident_variable(
      InitialValue::mapped(backing, std::move(owner), std::move(flush)), options, where);
}

Tensor mapped_variable(const HostView& backing, std::shared_ptr<const void> owner,
                       std::function<void()> flush, const VariableOptions& options,
                       Location where) {
  return detail::resident_variable(
      InitialValue::mapped(backing, std::move(owner), std::move(flush)), options, where);
}

Tensor shared_variable(const HostView& data, std::shared_ptr<const void> owner,
                       const VariableOptions& options, Location where) {
  return detail::resident_variable(InitialValue::shared(data, std::move(owner)), options, where);
}

Tensor remote_variable(const InitialValue& data, const RemoteBuffer& remote_buffer,
                       std::int64_t offset, const VariableOptions& options, Location where) {
  VariableBuilder b("remote_variable", data, options, where);
  refuse_shard_over(b, options);
  if (b.place_in(remote_buffer, offset) != b.whole().getNumElements()) {
    b.mismatch(remote_buffer, "their numbers of elements differ");
  }
  return b.add_to(remote_buffer);
}

Tensor remote_replica_sharded_variable(const InitialValue& data, const RemoteBuffer& remote_buffer,
                                       std::int64_t offset, const VariableOptions& options,
                                       Location where) {
  VariableBuilder b("remote_replica_sharded_variable", data, options, where);
  refuse_shard_over(b, options);
  if (b.state().replication.total == 1) {
    b.fail<ValueError>("the Ir has only one replica; use remote_variable");
  }
  const std::int64_t room = b.place_in(remote_buffer, offset);
  const Shape whole = b.whole().getShape();
  Shape& meta_shape = row_of(remote_buffer).meta_shape;
  if (!meta_shape.empty() && meta_shape != whole) {
    b.fail<ValueError>("the buffer's meta_shape is {0}, but the variable's shape is {1}",
                       to_string(meta_shape), to_string(whole));
  }
  b.cut_into(shards_in(b, remote_buffer, room));
  const Tensor handle = b.add_to(remote_buffer);
  meta_shape = whole;
  return handle;
}

ShardedVariable replica_sharded_variable(const InitialValue& data, const VariableOptions& options,
                                         Location where) {
  VariableBuilder b("replica_sharded_variable", data, options, where);
  const ir::TensorType whole = b.whole();
  const std::int64_t shards = detail::shard_count(b, b.replica_grouping(), options.shard_over);
  b.cut_into(shards);
  const Tensor handle = b.add();
  const Index shard = b.state().add_variable(
      {.graph = row_of(handle).graph,
       .role = TensorRow::Role::shard,
       .type = whole.clone(detail::shard_size(whole.getNumElements(), shards)),
       .meta_shape = whole.getShape()},
      handle.name() + "_shard", b.getLoc());
  row_of(handle).symbol = b.state().tensors[shard].symbol;
  return {handle, b.state().wrap<Tensor>(shard)};
}

bool Tensor::is_remote() const { return row_of(*this).holding.entry.has_value(); }

bool Tensor::is_sharded() const {
  const TensorRow& row = row_of(*this);
  return row.holding.shard_sets || row.role == TensorRow::Role::shard || !row.meta_shape.empty();
}

ReplicaGrouping Tensor::replica_grouping(Location where) const {
  const auto& groups = holding_of({"replica_grouping", where}, *this).groups;
  return groups ? ReplicaGrouping(handle_.ir(), groups) : ir().replica_grouping();
}

RetrievalMode Tensor::retrieval_mode(Location where) const {
  return holding_of({"retrieval_mode", where}, *this).retrieval_mode;
}

Shape Tensor::shape_on_replica(Location where) const {
  holding_of({"shape_on_replica", where}, *this);
  return shape();
}

Shape Tensor::shape_on_host(Location where) const {
  const auto& groups = holding_of({"shape_on_host", where}, *this).groups;
  Shape on_host = shape();
  if (groups && groups->num_groups() > 1) on_host.insert(on_host.begin(), groups->num_groups());
  return on_host;
}

}  // namespace abele
