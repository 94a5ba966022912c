#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "abele/export.h"
#include "abele/host_array.h"
#include "abele/location.h"
#include "abele/number.h"
#include "abele/outputs.h"
#include "abele/replication.h"
#include "abele/session_base.h"

// Running what `Session::save` exported. This needs only `abele::runtime`.
namespace abele {
namespace detail {
struct Directory;
}  // namespace detail

using NamedInputs = std::vector<std::pair<std::string, HostView>>;
using NamedOutputs = KeyedOutputs<std::string>;
using NamedOutputViews = NamedOutputs::Views;
using NamedArrays = std::map<std::string, HostArray, std::less<>>;

/// By default, the main program.
using ProgramName = std::optional<std::string>;

struct NamedRunOptions {
  ProgramName program;
  StopCondition stop;
};

struct ProgramInfo {
  std::string name;
  /// The names of its streams.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  bool writes_variables;
};

struct StreamInfo {
  std::string name;
  DType dtype;
  /// Of the host array.
  Shape shape;
  bool is_input;
};

struct VariableInfo {
  std::string name;
  DType dtype;
  /// As it is read and saved.
  Shape shape;
  bool is_remote;
};

/// A Session whose streams, programs and variables go by name. `SessionBase` has its other methods.
class ABELE_API LoadedSession : public SessionBase {
 public:
  /// The main program comes first.
  const std::vector<ProgramInfo>& programs() const;
  const std::vector<StreamInfo>& streams() const;
  const std::vector<VariableInfo>& variables() const;
  /// What it was compiled for, such as "x86-64-v3" or "sm_90".
  const std::string& target() const;
  Replication replication() const;

  /// Runs a program once. Runs from several threads queue up.
  NamedOutputs run(const NamedInputs& inputs = {}, const NamedRunOptions& options = {},
                   Location where = {}) const;
  void run_with_outputs(const NamedInputs& inputs, const NamedOutputViews& outputs,
                        const NamedRunOptions& options = {}, Location where = {}) const;
  Step bind(const NamedInputs& inputs, const NamedOutputViews& outputs,
            const ProgramName& program = {}, Location where = {}) const;

  /// The same code and variables but an arena of its own, for another thread.
  LoadedSession new_context() const;

  NamedOutputs create_host_outputs(const ProgramName& program = {}, Location where = {}) const;
  std::vector<std::string> expected_inputs(const ProgramName& program = {},
                                           Location where = {}) const;
  Shape host_shape(std::string_view stream, Location where = {}) const;

  /// The value of a variable. Downloads first if a run has outdated the host copy.
  HostArray get_tensor_data(std::string_view variable, Location where = {}) const;
  NamedArrays get_tensors_data(const std::vector<std::string>& variables,
                               const StopCondition& stop = {}, Location where = {}) const;

  /// Sets host copies and, if attached, uploads those alone. On an error nothing is written.
  void write_variable_data(std::string_view variable, const HostView& data,
                           Location where = {}) const;
  void write_variable_data(std::string_view variable, Number data, Location where = {}) const;
  void write_variables_data(const std::vector<std::pair<std::string, HostView>>& variables,
                            Location where = {}) const;
  /// What writing `number` would put in `variable`. This lets it join a write of several.
  HostArray array_for(std::string_view variable, Number number, Location where = {}) const;

  /// For `load`.
  explicit LoadedSession(std::shared_ptr<detail::SessionContext> context);

 private:
  LoadedSession(std::shared_ptr<detail::SessionContext> context,
                std::shared_ptr<const detail::Directory> directory)
      : SessionBase(std::move(context)), directory_(std::move(directory)) {}

  std::shared_ptr<const detail::Directory> directory_;
};

/// Opens an export, or the shards that were saved under its name. An export holds machine code, so
/// trust it as you would a program. The file is mapped, and must not be changed in place.
///
/// Throws ValueError if it is damaged or of a newer version, and RuntimeError if it cannot be read
/// or this machine cannot run it. Nothing is compiled, so `cache_dir` and `allow_tf32` have no
/// effect, and a `target` must be that of the export.
ABELE_API LoadedSession load(const std::filesystem::path& path, const SessionOptions& options = {},
                             Location where = {});
/// The same for the contents of an export, which are copied.
ABELE_API LoadedSession load(std::span<const std::byte> contents,
                             const SessionOptions& options = {}, Location where = {});

}  // namespace abele
