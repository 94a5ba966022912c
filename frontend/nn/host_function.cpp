#include "frontend/nn/host_function.h"

#include "abele/ops/io.h"
#include "abele/tracing.h"

namespace abele::nn::detail {

using abele::detail::kNowhere;

HostFunction::Program HostFunction::compile(const std::vector<HostView>& arguments) const {
  const Ir ir;
  const GraphScope scope = ir.main_graph().enter();
  std::vector<HostToDeviceStream> inputs;
  std::vector<Tensor> loaded;
  loaded.reserve(arguments.size());
  for (const HostView& argument : arguments) {
    loaded.push_back(
        ops::host_load(inputs.emplace_back(h2d_stream(argument.shape(), argument.dtype()))));
  }
  std::vector<DeviceToHostStream> outputs;
  for (const Tensor& result : fn_(loaded)) {
    ops::host_store(outputs.emplace_back(d2h_stream(result.shape(), result.dtype())), result);
  }
  return {inputs, outputs, Session(ir, options_, kNowhere)};
}

std::vector<HostArray> HostFunction::operator()(const std::vector<HostView>& arguments) {
  std::string signature;
  for (const HostView& argument : arguments)
    signature += to_string(argument.dtype(), argument.shape());
  if (!programs_.contains(signature)) programs_.emplace(signature, compile(arguments));
  const Program& program = programs_.at(signature);

  Inputs inputs;
  for (std::size_t i = 0; i < arguments.size(); ++i)
    inputs.emplace_back(program.inputs[i], arguments[i]);
  Outputs outputs = program.session.run(inputs, {}, kNowhere);
  std::vector<HostArray> results;
  results.reserve(outputs.size());
  for (const DeviceToHostStream& stream : program.outputs)
    results.push_back(std::move(outputs[stream]));
  return results;
}

}  // namespace abele::nn::detail
