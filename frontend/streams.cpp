#include "abele/streams.h"

#include "frontend/current.h"
#include "frontend/ir_state.h"
#include "frontend/types.h"
#include "ir/builder.h"

namespace abele {
namespace {

template <typename Kind>
Kind add_stream(const detail::Blame& blame, ir::Direction direction, const Shape& shape,
                DType dtype, const std::optional<std::string>& given) {
  detail::IrState& state = *detail::current_graph(blame).handle().ir();
  const ir::TensorType type = detail::checked_type(blame, state.context(), shape, dtype);
  if (given && given->empty()) blame.fail<ValueError>("the name is empty");
  const bool may_repeat = state.flavour == Flavour::popxl;
  if (given && !may_repeat && state.stream_names.contains(*given)) {
    blame.fail<ValueError>("a stream is named '{0}' already", *given);
  }
  const std::string name = state.stream_names.claim(
      given.value_or(llvm::formatv("{0}_{1}", blame.function, state.streams.size()).str()), "_");
  ir::Builder b(state.location(blame.where), state.context());
  auto op = ir::StreamOp::create(b, name, direction, type);
  state.declare(op);
  state.streams.push_back({op, name});
  return state.wrap<Kind>(state.streams.size() - 1);
}

}  // namespace

std::string Stream::name() const { return detail::row_of(*this).name; }

TensorSpec Stream::spec() const { return detail::spec_of(detail::row_of(*this).op.getType()); }

HostToDeviceStream h2d_stream(const Shape& shape, DType dtype,
                              const std::optional<std::string>& name, Location where) {
  return add_stream<HostToDeviceStream>({"h2d_stream", where}, ir::Direction::h2d, shape, dtype,
                                        name);
}

DeviceToHostStream d2h_stream(const Shape& shape, DType dtype,
                              const std::optional<std::string>& name, Location where) {
  return add_stream<DeviceToHostStream>({"d2h_stream", where}, ir::Direction::d2h, shape, dtype,
                                        name);
}

}  // namespace abele
