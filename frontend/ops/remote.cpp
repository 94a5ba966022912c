#include "abele/ops/remote.h"

#include <cstdint>
#include <variant>

#include "frontend/host_data.h"
#include "frontend/op_builder.h"

namespace abele::ops {
namespace {

using detail::describe;
using detail::OpBuilder;
using ir::Term;

/// One entry of a remote buffer.
class Entry {
 public:
  Entry(OpBuilder& b, const RemoteBuffer& buffer, const Operand& offset)
      : b_(b),
        meta_shape_(buffer.meta_shape()),
        variable_(b.use(buffer)),
        offset_(use_offset(offset)) {}

  /// The value of `t`, which must have the entry's shape and dtype.
  Term use_fitting(const Tensor& t) {
    const Term value = b_.use(t);
    if (value.getType() != type()) {
      b_.fail<ValueError>("the buffer's entries are {0}, got {1}", describe(type()),
                          describe(value));
    }
    b_.common_meta_shape(meta_shape_, t.meta_shape());
    return value;
  }

  Term load() { return b_.make<ir::RemoteLoadOp>(type(), variable_.getSymName(), offset_); }
  void store(Term value) { ir::RemoteStoreOp::create(b_, variable_.getSymName(), offset_, value); }

 private:
  ir::TensorType type() {
    return variable_.getType().clone(variable_.getType().getShape().drop_front());
  }

  Term use_offset(const Operand& offset) {
    const auto require_one_integer = [&](DType dtype, const Shape& shape) {
      constexpr const char* kProblem = "offset must be one integer, got {0}";
      if (!is_int(dtype)) b_.fail<TypeError>(kProblem, to_string(dtype, shape));
      if (element_count(shape) != 1) b_.fail<ValueError>(kProblem, to_string(dtype, shape));
    };
    if (const auto* tensor = std::get_if<Tensor>(&offset.value)) {
      require_one_integer(tensor->dtype(), tensor->shape());
      const ir::TensorType scalar = b_.type({}, tensor->dtype() == uint64 ? uint64 : int64);
      return b_.convert(b_.reshape(b_.use(*tensor), {}), scalar.getElementType());
    }
    const HostArray data = detail::array_of(offset);
    require_one_integer(data.dtype(), data.shape());
    const auto number = detail::fitted(b_, data, int64).item<std::int64_t>();
    const std::int64_t entries = variable_.getType().getDimSize(0);
    // PopXL's programs may raise `entries` after they have used the buffer.
    if (number < 0 || (number >= entries && !detail::building_for_popxl())) {
      b_.fail<IndexError>("offset {0} is out of range for a buffer of {1} entries", number,
                          entries);
    }
    return b_.make<ir::ConstantOp>(b_.type({}, int64), b_.getI64IntegerAttr(number));
  }

  OpBuilder& b_;
  Shape meta_shape_;
  ir::VariableOp variable_;
  Term offset_;
};

}  // namespace

Tensor remote_load(const RemoteBuffer& remote_buffer, const Operand& offset,
                   const std::optional<std::string>& name, Location where) {
  OpBuilder b("remote_load", where);
  Entry entry(b, remote_buffer, offset);
  b.set_meta_shape(remote_buffer.meta_shape());
  return b.finish(entry.load(), name);
}

Tensor remote_load_(const RemoteBuffer& remote_buffer, const Operand& offset, const Tensor& t,
                    Location where) {
  OpBuilder b("remote_load_", where);
  Entry entry(b, remote_buffer, offset);
  const Term target = entry.use_fitting(t);
  b.set_meta_shape(remote_buffer.meta_shape());
  return b.finish_in_place(target, entry.load());
}

void remote_store(const RemoteBuffer& remote_buffer, const Operand& offset, const Tensor& t,
                  Location where) {
  OpBuilder b("remote_store", where);
  Entry entry(b, remote_buffer, offset);
  entry.store(entry.use_fitting(t));
  b.commit();
}

void remote_code_load(const Graph& graph, const std::string& destination, Location where) {
  OpBuilder b("remote_code_load", where);
  const auto refuse_if = [&](bool is_so, std::string_view problem) {
    if (is_so) b.fail<ValueError>("graph '{0}' {1}", graph.name(), problem);
  };
  refuse_if(graph.ir() != b.graph().ir(), "belongs to another Ir");
  refuse_if(graph.is_program(), "is a program, whose code is always loaded");
  refuse_if(graph == b.graph(), "is the current one, and cannot load its own code");
  refuse_if(detail::row_of(graph).discarded, "was discarded when its function threw");
  if (destination != "executable") {
    b.fail<NotImplementedError>("destination must be 'executable', got '{0}'", destination);
  }
  ir::CodeLoadOp::create(b, detail::row_of(graph).op.getSymName());
  b.commit();
}

}  // namespace abele::ops
