#include "abele/session.h"

#include <string_view>
#include <utility>

#include "frontend/ambiguity.h"
#include "frontend/ir_state.h"
#include "frontend/session/catalog.h"
#include "frontend/session/engines.h"
#include "frontend/session/scale_checks.h"
#include "frontend/snapshot.h"
#include "runtime/session/bound_run.h"
#include "runtime/session/called_at.h"
#include "runtime/session/state.h"
#include "runtime/session/writes.h"

namespace abele {
namespace {

using detail::called_at;
using detail::Catalog;
using detail::kWriteVariable;
using Context = std::shared_ptr<detail::SessionContext>;

const detail::Manifest& manifest_in(const Context& context) { return context->state().manifest(); }

std::uint32_t find_program(const Context& context, const Catalog& catalog,
                           const ProgramRef& program, std::string_view caller) {
  if (const auto* graph = std::get_if<Graph>(&program)) return catalog.find(*graph, caller);
  const auto* name = std::get_if<std::string>(&program);
  const detail::Manifest& manifest = manifest_in(context);
  return name != nullptr ? manifest.find_program(*name, caller) : manifest.main_program;
}

detail::BoundRun bind_run(const Context& context, const Catalog& catalog, const Inputs& inputs,
                          const OutputViews& outputs, const ProgramRef& program) {
  // A stream's class says which way it goes.
  return {context, find_program(context, catalog, program, "run"), inputs, outputs,
          [&](const Stream& stream, bool /*is_input*/) { return catalog.find(stream, "run"); }};
}

std::vector<std::size_t> positions_of(const Catalog& catalog, const std::vector<Tensor>& tensors) {
  std::vector<std::size_t> positions;
  positions.reserve(tensors.size());
  for (const Tensor& tensor : tensors) positions.push_back(catalog.find(tensor, "get_tensor_data"));
  return positions;
}

}  // namespace

Session Session::start(const Ir& ir, const SessionOptions& options) {
  const detail::Settings settings = detail::resolve_settings(options, detail::DeviceKind::cpu);
  if (ir.options().check_inplace_ambiguity) detail::check_inplace_ambiguity(ir);
  detail::Snapshot snapshot = detail::take_snapshot(ir);
  if (options.remote_dir) snapshot.remote_dir = options.remote_dir->string();
  mlir::OwningOpRef<mlir::ModuleOp> unchecked;
  if (!ir.options().check_log2_scale) {
    unchecked = detail::without_scale_checks(snapshot.module);
    snapshot.module = *unchecked;
  }

  detail::Site site(settings, snapshot.replication);
  auto engine = settings.device == detail::DeviceKind::reference
                    ? create_reference_engine(ir, snapshot)
                    : create_compiled_engine(compile(snapshot, options, site));
  auto catalog = std::make_shared<const Catalog>(ir, snapshot, engine->signature());
  detail::Manifest manifest = manifest_of(ir, snapshot, engine->signature());
  Context context =
      detail::SessionState::start(std::move(site), std::move(engine), std::move(manifest),
                                  options.attach && ir.flavour() != Flavour::popxl);
  ir.state()->has_session = true;
  return {std::move(context), std::move(catalog)};
}

Session::Session(const Ir& ir, const SessionOptions& options, Location where)
    : Session(called_at(where, [&] { return start(ir, options); })) {}

Outputs Session::run(const Inputs& inputs, const RunOptions& options, Location where) const {
  Outputs outputs = create_host_outputs(options.program, where);
  run_with_outputs(inputs, outputs, options, where);
  return outputs;
}

void Session::run_with_outputs(const Inputs& inputs, const OutputViews& outputs,
                               const RunOptions& options, Location where) const {
  called_at(where, [&] {
    bind_run(context(), *catalog_, inputs, outputs, options.program).run(options.stop);
  });
}

Step Session::bind(const Inputs& inputs, const OutputViews& outputs, const ProgramRef& program,
                   Location where) const {
  return Step(called_at(where, [&] {
    return std::make_shared<detail::BoundRun>(
        bind_run(context(), *catalog_, inputs, outputs, program));
  }));
}

Session Session::new_context() const { return {context()->state().add_context(), catalog_}; }

Outputs Session::create_host_outputs(const ProgramRef& program, Location where) const {
  return called_at(where, [&] {
    return detail::new_outputs<DeviceToHostStream>(
        manifest_in(context()).signature, find_program(context(), *catalog_, program, "run"),
        [&](std::uint32_t stream) { return catalog_->stream_handle(stream); });
  });
}

std::vector<HostToDeviceStream> Session::expected_inputs(const ProgramRef& program,
                                                         Location where) const {
  const runtime::Signature& signature = manifest_in(context()).signature;
  const auto position = called_at(
      where, [&] { return find_program(context(), *catalog_, program, "expected_inputs"); });
  std::vector<HostToDeviceStream> inputs;
  for (const auto stream : signature.programs[position].streams) {
    if (signature.streams[stream].is_input) inputs.emplace_back(catalog_->stream_handle(stream));
  }
  return inputs;
}

Shape Session::host_shape(const Stream& stream, Location where) const {
  return manifest_in(context()).signature.host_shape(
      called_at(where, [&] { return catalog_->find(stream, "host_shape"); }));
}

HostArray Session::get_tensor_data(const Tensor& tensor, Location where) const {
  return std::move(get_tensors_data({tensor}, where).at(tensor));
}

TensorMap<HostArray> Session::get_tensors_data(const std::vector<Tensor>& tensors,
                                               Location where) const {
  std::vector<HostArray> arrays =
      called_at(where, [&] { return context()->state().read(positions_of(*catalog_, tensors)); });
  TensorMap<HostArray> values;
  for (std::size_t i = 0; i < tensors.size(); ++i) values.emplace(tensors[i], std::move(arrays[i]));
  return values;
}

void Session::refresh(const std::vector<Tensor>& tensors, const StopCondition& stop,
                      Location where) const {
  called_at(where, [&] { context()->state().refresh(positions_of(*catalog_, tensors), stop); });
}

void Session::write_variable_data(const Tensor& tensor, const HostView& data,
                                  Location where) const {
  write_variables_data({{tensor, data}}, where);
}

void Session::write_variable_data(const Tensor& tensor, Number data, Location where) const {
  write_variable_data(tensor, array_for(tensor, data, where), where);
}

HostArray Session::array_for(const Tensor& variable, Number number, Location where) const {
  return called_at(where, [&] {
    return number_for(manifest_in(context()).data[catalog_->find(variable, kWriteVariable)],
                      number);
  });
}

void Session::write_variables_data(const std::vector<std::pair<Tensor, HostView>>& tensors,
                                   Location where) const {
  called_at(where, [&] {
    detail::Weights::Writes writes;
    for (const auto& [tensor, data] : tensors) {
      writes.push_back(
          prepare_write(manifest_in(context()), catalog_->find(tensor, kWriteVariable), data));
    }
    context()->state().write(std::move(writes));
  });
}

Ir Session::ir() const { return catalog_->ir(); }

}  // namespace abele
