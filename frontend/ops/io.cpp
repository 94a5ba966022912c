#include "abele/ops/io.h"

#include "frontend/op_builder.h"

namespace abele::ops {
namespace {

using detail::describe;
using detail::OpBuilder;

ir::StreamOp declaration_of(const OpBuilder& b, const Stream& stream) {
  if (stream.handle().ir() != b.graph().handle().ir()) {
    b.fail<ValueError>("stream '{0}' belongs to another Ir", stream.name());
  }
  return detail::row_of(stream).op;
}

void note_use(const OpBuilder& b, const Stream& stream) {
  detail::row_of(b.graph()).streams.insert(stream.handle().index());
}

}  // namespace

Tensor host_load(const HostToDeviceStream& h2d_stream, const std::optional<std::string>& name,
                 Location where) {
  OpBuilder b("host_load", where);
  ir::StreamOp stream = declaration_of(b, h2d_stream);
  note_use(b, h2d_stream);
  return b.finish(b.make<ir::HostLoadOp>(stream.getType(), stream.getSymName()), name);
}

void host_store(const DeviceToHostStream& d2h_stream, const Tensor& t, Location where) {
  OpBuilder b("host_store", where);
  ir::StreamOp stream = declaration_of(b, d2h_stream);
  const mlir::Value value = b.use(t);
  if (value.getType() != stream.getType()) {
    b.fail<ValueError>("stream '{0}' carries {1}, got {2}", d2h_stream.name(),
                       describe(stream.getType()), describe(value));
  }
  note_use(b, d2h_stream);
  ir::HostStoreOp::create(b, stream.getSymName(), value);
  b.commit();
}

Tensor init(const Shape& shape, DType dtype, const InitOptions& options, Location where) {
  OpBuilder b("init", where);
  if (options.init_type != "zero" && options.init_type != "undef") {
    b.fail<ValueError>("init_type must be 'zero' or 'undef', got '{0}'", options.init_type);
  }
  b.set_meta_shape(b.type(options.meta_shape, dtype).getShape());
  return b.finish(b.constant(b.type(shape, dtype), 0), options.name);
}

Tensor identity(const Tensor& t, const std::optional<std::string>& output_name, Location where) {
  OpBuilder b("identity", where);
  return b.finish(b.use(t), output_name);
}

Tensor ipu_copy(const Tensor& t, std::int64_t destination, std::optional<std::int64_t> source,
                Location where) {
  OpBuilder b("ipu_copy", where);
  if (const std::int64_t least = std::min(destination, source.value_or(0)); least < 0) {
    b.fail<ValueError>("IPU {0} is negative", least);
  }
  return b.finish(b.use(t));
}

Tensor io_tile_copy(const Tensor& t, Location where) {
  OpBuilder b("io_tile_copy", where);
  return b.finish(b.use(t));
}

}  // namespace abele::ops
