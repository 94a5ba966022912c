#include "abele/session.h"

#include <algorithm>
#include <cmath>
#include <exception>
#include <string_view>

#include "frontend/session/called_at.h"
#include "frontend/session/state.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringRef.h"
#include "runtime/explain.h"
#include "runtime/fail.h"

namespace abele {
namespace detail {

/// A program and its checked host arrays.
class BoundRun {
 public:
  BoundRun(std::shared_ptr<SessionContext> context, const Inputs& inputs,
           const OutputViews& outputs, const ProgramRef& program)
      : context_(std::move(context)),
        program_(catalog().find(program, "run")),
        transfers_(catalog().signature(), program_, arguments(inputs, outputs),
                   catalog().stream_rules()) {}

  void run(const StopCondition& stop) {
    context_->state().run(*context_, program_, transfers_, stop);
  }

 private:
  using Arguments = llvm::SmallVector<runtime::StreamArgument, 8>;

  const Catalog& catalog() const { return context_->state().catalog(); }

  Arguments arguments(const Inputs& inputs, const OutputViews& outputs) const {
    Arguments all;
    for (const auto& [stream, view] : inputs) all.push_back({catalog().find(stream, "run"), &view});
    for (const auto& [stream, view] : outputs)
      all.push_back({catalog().find(stream, "run"), &view});
    return all;
  }

  std::shared_ptr<SessionContext> context_;
  std::size_t program_;
  runtime::Transfers transfers_;
};

std::string with_location(std::string_view message, Location where) {
  llvm::StringRef stem = message;
  const bool has_one = stem.consume_back(")") && stem.rtrim("0123456789").ends_with(':');
  if (has_one || where.file.empty()) return std::string(message);
  return join(message, " (", where.file, ":", where.line, ")");
}

}  // namespace detail
namespace {

using detail::called_at;

constexpr std::string_view kRead = "get_tensor_data";
constexpr std::string_view kWrite = "write_variable_data";

template <typename Entries>
auto& array_for(Entries& entries, const DeviceToHostStream& stream) {
  const auto found = std::ranges::find(entries, stream, &Outputs::Entry::first);
  if (found == entries.end()) {
    fail<ValueError>("Outputs: the program does not use stream '", stream.name(), "'");
  }
  return found->second;
}

std::size_t find_variable(const detail::Catalog& catalog, const Tensor& tensor) {
  const std::size_t position = catalog.find(tensor, kWrite);
  if (!catalog.data()[position].is_variable) {
    fail<TypeError>(kWrite, ": '", catalog.data()[position].name, "' is a constant");
  }
  if (catalog.data()[position].is_read_only_mapping()) {
    fail<ValueError>(kWrite, ": '", catalog.data()[position].name, "' is mapped read-only");
  }
  if (catalog.data()[position].has_more_rows_when_read()) {
    fail<NotImplementedError>(
        kWrite, ": '", catalog.data()[position].name,
        "' is read from all replicas, so only with groups of one replica can it be written");
  }
  return position;
}

void require_fit(const detail::Catalog::Data& variable, const HostView& data) {
  const HostView initial = variable.view();
  const auto mismatch = [&] {
    return ": '" + variable.name + "' is " + to_string(initial.dtype(), initial.shape()) +
           ", but the data is " + to_string(data.dtype(), data.shape());
  };
  if (data.dtype() != initial.dtype()) fail<TypeError>(kWrite, mismatch());
  if (data.shape() != initial.shape()) fail<ValueError>(kWrite, mismatch());
}

/// Rounds on the way to a float, but gives any other dtype only a value that it holds exactly.
template <Element T>
HostArray convert_number(T number, const detail::Catalog::Data& variable) {
  const DType dtype = variable.view().dtype();
  const auto refusal = [&] {
    return " does not fit '" + variable.name + "', which is " + std::string(name_of(dtype));
  };
  // Checked as a double, since converting an integer that does not fit would throw.
  const auto value = static_cast<double>(number);
  if (!is_floating_point(dtype)) {
    if (value != std::trunc(value)) fail<TypeError>(kWrite, ": ", number, refusal());
    if (HostArray(HostArray(HostArray::scalar(value), dtype), float64).item<double>() != value) {
      fail<ValueError>(kWrite, ": ", number, refusal());
    }
  }
  return {HostArray::scalar(number), dtype};
}

Outputs new_outputs(const detail::Catalog& catalog, const ProgramRef& program) {
  const runtime::Signature& signature = catalog.signature();
  const std::vector<std::uint32_t>& used = signature.programs[catalog.find(program, "run")].streams;
  std::vector<Outputs::Entry> entries;
  entries.reserve(used.size());
  for (const std::uint32_t stream : used) {
    if (signature.streams[stream].is_input) continue;
    entries.emplace_back(
        DeviceToHostStream(catalog.stream_handle(stream)),
        HostArray(signature.streams[stream].type.dtype, signature.host_shape(stream)));
  }
  return Outputs(std::move(entries));
}

std::vector<std::size_t> positions_of(const detail::Catalog& catalog,
                                      const std::vector<Tensor>& tensors) {
  std::vector<std::size_t> positions;
  positions.reserve(tensors.size());
  for (const Tensor& tensor : tensors) positions.push_back(catalog.find(tensor, kRead));
  return positions;
}

TensorMap<HostArray> read_all(detail::SessionState& state, const std::vector<Tensor>& tensors) {
  std::vector<HostArray> arrays = state.read(positions_of(state.catalog(), tensors));
  TensorMap<HostArray> values;
  for (std::size_t i = 0; i < tensors.size(); ++i) values.emplace(tensors[i], std::move(arrays[i]));
  return values;
}

void write_all(detail::SessionState& state,
               const std::vector<std::pair<Tensor, HostView>>& tensors) {
  detail::Weights::Writes writes;
  for (const auto& [tensor, data] : tensors) {
    const std::size_t position = find_variable(state.catalog(), tensor);
    const detail::Catalog::Data& variable = state.catalog().data()[position];
    require_fit(variable, data);
    copy(data,
         writes.emplace_back(position, state.catalog().new_array(variable, data.shape())).second);
  }
  state.write(std::move(writes));
}

}  // namespace

HostArray& Outputs::operator[](const DeviceToHostStream& stream) {
  return array_for(entries_, stream);
}

const HostArray& Outputs::operator[](const DeviceToHostStream& stream) const {
  return array_for(entries_, stream);
}

Outputs::operator OutputViews() & {
  OutputViews views;
  views.reserve(entries_.size());
  for (auto& [stream, array] : entries_) views.emplace_back(stream, array.view());
  return views;
}

void Step::run(const StopCondition& stop, Location where) const {
  called_at(where, [&] { run_->run(stop); });
}

Session::Session(const Ir& ir, const SessionOptions& options, Location where)
    : context_(called_at(where, [&] { return detail::SessionState::start(ir, options); })) {}

SessionScope Session::enter(Location where) const { return SessionScope(*this, where); }

bool Session::is_attached() const { return context_->state().is_attached(); }

Outputs Session::run(const Inputs& inputs, const RunOptions& options, Location where) const {
  Outputs outputs = create_host_outputs(options.program, where);
  run_with_outputs(inputs, outputs, options, where);
  return outputs;
}

void Session::run_with_outputs(const Inputs& inputs, const OutputViews& outputs,
                               const RunOptions& options, Location where) const {
  called_at(where, [&] {
    detail::BoundRun(context_, inputs, outputs, options.program).run(options.stop);
  });
}

Step Session::bind(const Inputs& inputs, const OutputViews& outputs, const ProgramRef& program,
                   Location where) const {
  return Step(called_at(where, [&] {
    return std::make_shared<detail::BoundRun>(context_, inputs, outputs, program);
  }));
}

Session Session::new_context() const { return Session(context_->state().add_context()); }

Outputs Session::create_host_outputs(const ProgramRef& program, Location where) const {
  return called_at(where, [&] { return new_outputs(context_->state().catalog(), program); });
}

std::vector<HostToDeviceStream> Session::expected_inputs(const ProgramRef& program,
                                                         Location where) const {
  const detail::Catalog& catalog = context_->state().catalog();
  const runtime::Signature& signature = catalog.signature();
  const auto position = called_at(where, [&] { return catalog.find(program, "expected_inputs"); });
  std::vector<HostToDeviceStream> inputs;
  for (const auto stream : signature.programs[position].streams) {
    if (signature.streams[stream].is_input) inputs.emplace_back(catalog.stream_handle(stream));
  }
  return inputs;
}

Shape Session::host_shape(const Stream& stream, Location where) const {
  const detail::Catalog& catalog = context_->state().catalog();
  return catalog.signature().host_shape(
      called_at(where, [&] { return catalog.find(stream, "host_shape"); }));
}

void Session::weights_from_host(Location where) const {
  called_at(where, [&] { context_->state().upload(); });
}

void Session::weights_to_host(const StopCondition& stop, Location where) const {
  called_at(where, [&] { context_->state().download(stop); });
}

HostArray Session::get_tensor_data(const Tensor& tensor, Location where) const {
  return std::move(get_tensors_data({tensor}, where).at(tensor));
}

TensorMap<HostArray> Session::get_tensors_data(const std::vector<Tensor>& tensors,
                                               Location where) const {
  return called_at(where, [&] { return read_all(context_->state(), tensors); });
}

void Session::refresh(const std::vector<Tensor>& tensors, const StopCondition& stop,
                      Location where) const {
  called_at(where, [&] {
    detail::SessionState& state = context_->state();
    state.refresh(positions_of(state.catalog(), tensors), stop);
  });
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
    const detail::Catalog& catalog = context_->state().catalog();
    const detail::Catalog::Data& data = catalog.data()[find_variable(catalog, variable)];
    return std::visit([&](auto value) { return convert_number(value, data); }, number.value());
  });
}

void Session::write_variables_data(const std::vector<std::pair<Tensor, HostView>>& tensors,
                                   Location where) const {
  called_at(where, [&] { write_all(context_->state(), tensors); });
}

Ir Session::ir() const { return context_->state().catalog().ir(); }

SessionStats Session::stats() const { return context_->state().stats(*context_); }

ProfileScope Session::profile(const ProfileOptions& options, Location where) const {
  return ProfileScope(*this, options, where);
}

std::string Session::explain(Location where) const {
  return called_at(where,
                   [&] { return runtime::explain(context_->state().executable("explain")); });
}

SessionScope::SessionScope(const Session& session, Location where)
    : session_(session), exceptions_at_entry_(std::uncaught_exceptions()) {
  called_at(where, [&] { session.context_->state().enter_scope(); });
}

SessionScope::~SessionScope() noexcept(false) {
  exit(/*failed=*/std::uncaught_exceptions() > exceptions_at_entry_);
}

void SessionScope::exit(bool failed, const StopCondition& stop) {
  if (const std::optional<Session> session = std::exchange(session_, std::nullopt)) {
    session->context_->state().exit_scope(failed, stop);
  }
}

}  // namespace abele
