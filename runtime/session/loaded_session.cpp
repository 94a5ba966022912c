#include "abele/loaded_session.h"

#include <algorithm>

#include "runtime/fail.h"
#include "runtime/names.h"
#include "runtime/session/bound_run.h"
#include "runtime/session/called_at.h"
#include "runtime/session/state.h"
#include "runtime/session/writes.h"

namespace abele {
namespace detail {

/// Translates names into positions in a manifest. `caller` starts the message of an error.
struct Directory {
  /// The Session keeps `manifest` for as long as this.
  explicit Directory(const Manifest& manifest);

  std::uint32_t find_program(const ProgramName& name, std::string_view caller) const {
    return name ? manifest.find_program(*name, caller) : manifest.main_program;
  }

  std::size_t find_variable(std::string_view name, std::string_view caller) const {
    return variable_positions[find_by_name(variables, name, "variable", caller)];
  }

  std::uint32_t find_stream(std::string_view name, bool is_input) const {
    const std::uint32_t position = find_by_name(streams, name, "stream", "run");
    if (streams[position].is_input != is_input) {
      fail<TypeError>("run: stream '", name, "' is not an ", is_input ? "input" : "output");
    }
    return position;
  }

  const Manifest& manifest;
  std::vector<ProgramInfo> programs;
  std::vector<StreamInfo> streams;
  std::vector<VariableInfo> variables;
  std::vector<std::size_t> variable_positions;
};

Directory::Directory(const Manifest& manifest)
    : manifest(manifest), variable_positions(manifest.variables()) {
  const runtime::Signature& signature = manifest.signature;
  for (const auto& [name, type, is_input] : signature.streams) {
    streams.push_back({name, type.dtype, signature.host_shape(streams.size()), is_input});
  }
  for (const auto& [name, used, writes_variables] : signature.programs) {
    ProgramInfo program{.name = name, .writes_variables = writes_variables};
    for (const std::uint32_t stream : used) {
      (streams[stream].is_input ? program.inputs : program.outputs).push_back(streams[stream].name);
    }
    programs.insert(programs.size() == manifest.main_program ? programs.begin() : programs.end(),
                    std::move(program));
  }
  for (const std::size_t position : variable_positions) {
    const Manifest::Data& data = manifest.data[position];
    variables.push_back(
        {data.name, data.initial.dtype(), data.shape_when_read, manifest.is_remote(data)});
  }
}

}  // namespace detail
namespace {

using detail::called_at;
using detail::kWriteVariable;

detail::BoundRun bind_run(const std::shared_ptr<detail::SessionContext>& context,
                          const detail::Directory& directory, const NamedInputs& inputs,
                          const NamedOutputViews& outputs, const ProgramName& program) {
  return {context, directory.find_program(program, "run"), inputs, outputs,
          std::bind_front(&detail::Directory::find_stream, &directory)};
}

}  // namespace

LoadedSession::LoadedSession(std::shared_ptr<detail::SessionContext> context)
    : SessionBase(std::move(context)),
      directory_(std::make_shared<const detail::Directory>(this->context()->state().manifest())) {}

const std::vector<ProgramInfo>& LoadedSession::programs() const { return directory_->programs; }

const std::vector<StreamInfo>& LoadedSession::streams() const { return directory_->streams; }

const std::vector<VariableInfo>& LoadedSession::variables() const { return directory_->variables; }

const std::string& LoadedSession::target() const {
  return context()->state().compiled("target").executable.target.name;
}

Replication LoadedSession::replication() const {
  return directory_->manifest.signature.replication;
}

NamedOutputs LoadedSession::run(const NamedInputs& inputs, const NamedRunOptions& options,
                                Location where) const {
  NamedOutputs outputs = create_host_outputs(options.program, where);
  run_with_outputs(inputs, outputs, options, where);
  return outputs;
}

void LoadedSession::run_with_outputs(const NamedInputs& inputs, const NamedOutputViews& outputs,
                                     const NamedRunOptions& options, Location where) const {
  called_at(where, [&] {
    bind_run(context(), *directory_, inputs, outputs, options.program).run(options.stop);
  });
}

Step LoadedSession::bind(const NamedInputs& inputs, const NamedOutputViews& outputs,
                         const ProgramName& program, Location where) const {
  return Step(called_at(where, [&] {
    return std::make_shared<detail::BoundRun>(
        bind_run(context(), *directory_, inputs, outputs, program));
  }));
}

LoadedSession LoadedSession::new_context() const {
  return {context()->state().add_context(), directory_};
}

NamedOutputs LoadedSession::create_host_outputs(const ProgramName& program, Location where) const {
  return called_at(where, [&] {
    return detail::new_outputs<std::string>(
        directory_->manifest.signature, directory_->find_program(program, "run"),
        [&](std::uint32_t stream) { return streams()[stream].name; });
  });
}

std::vector<std::string> LoadedSession::expected_inputs(const ProgramName& program,
                                                        Location where) const {
  if (!program) return programs().front().inputs;
  return called_at(where, [&] {
    return programs()[detail::find_by_name(programs(), *program, "program", "expected_inputs")]
        .inputs;
  });
}

Shape LoadedSession::host_shape(std::string_view stream, Location where) const {
  return called_at(where, [&] {
    return streams()[detail::find_by_name(streams(), stream, "stream", "host_shape")].shape;
  });
}

HostArray LoadedSession::get_tensor_data(std::string_view variable, Location where) const {
  return std::move(get_tensors_data({std::string(variable)}, {}, where).begin()->second);
}

NamedArrays LoadedSession::get_tensors_data(const std::vector<std::string>& variables,
                                            const StopCondition& stop, Location where) const {
  NamedArrays arrays;
  called_at(where, [&] {
    std::vector<std::size_t> positions;
    positions.reserve(variables.size());
    for (const std::string& name : variables) {
      positions.push_back(directory_->find_variable(name, "get_tensor_data"));
    }
    context()->state().inspect(positions, stop, [&](std::span<const HostView> values) {
      for (std::size_t i = 0; i < values.size(); ++i) arrays.try_emplace(variables[i], values[i]);
    });
  });
  return arrays;
}

void LoadedSession::write_variable_data(std::string_view variable, const HostView& data,
                                        Location where) const {
  write_variables_data({{std::string(variable), data}}, where);
}

void LoadedSession::write_variable_data(std::string_view variable, Number data,
                                        Location where) const {
  write_variable_data(variable, array_for(variable, data, where), where);
}

void LoadedSession::write_variables_data(
    const std::vector<std::pair<std::string, HostView>>& variables, Location where) const {
  called_at(where, [&] {
    detail::Weights::Writes writes;
    for (const auto& [name, data] : variables) {
      writes.push_back(prepare_write(directory_->manifest,
                                     directory_->find_variable(name, kWriteVariable), data));
    }
    context()->state().write(std::move(writes));
  });
}

HostArray LoadedSession::array_for(std::string_view variable, Number number, Location where) const {
  return called_at(where, [&] {
    return number_for(
        directory_->manifest.data[directory_->find_variable(variable, kWriteVariable)], number);
  });
}

}  // namespace abele
