#pragma once

#include <memory>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "abele/export.h"
#include "abele/graph.h"
#include "abele/host_array.h"
#include "abele/ir.h"
#include "abele/loaded_session.h"
#include "abele/location.h"
#include "abele/outputs.h"
#include "abele/session_base.h"
#include "abele/streams.h"
#include "abele/tensor.h"

namespace abele {
namespace detail {
class Catalog;
}  // namespace detail

/// A top-level graph or its name. By default, the main graph.
using ProgramRef = std::variant<std::monostate, Graph, std::string>;

using Inputs = std::vector<std::pair<HostToDeviceStream, HostView>>;
using Outputs = KeyedOutputs<DeviceToHostStream>;
using OutputViews = Outputs::Views;

struct RunOptions {
  ProgramRef program;
  StopCondition stop;
};

/// A compiled Ir with the state of its variables. `SessionBase` has its other methods.
class ABELE_API Session : public SessionBase {
 public:
  /// Compiles `ir` as it is now. It then attaches and uploads, unless its flavour is `popxl` or
  /// the options say otherwise.
  explicit Session(const Ir& ir, const SessionOptions& options = {}, Location where = {});

  // Moving copies, so that there is no empty state.
  Session(const Session&) = default;
  Session& operator=(const Session&) = default;
  ~Session() = default;

  /// Runs a program once. Runs from several threads queue up.
  Outputs run(const Inputs& inputs = {}, const RunOptions& options = {}, Location where = {}) const;
  void run_with_outputs(const Inputs& inputs, const OutputViews& outputs,
                        const RunOptions& options = {}, Location where = {}) const;
  Step bind(const Inputs& inputs, const OutputViews& outputs, const ProgramRef& program = {},
            Location where = {}) const;

  /// A Session with the same code and variables but an arena of its own, for another thread.
  /// Programs that write no variable then run at the same time.
  Session new_context() const;
  /// This very Session, by the names that its export would have. So the same code can run either.
  LoadedSession by_name() const { return LoadedSession(context()); }

  Outputs create_host_outputs(const ProgramRef& program = {}, Location where = {}) const;
  std::vector<HostToDeviceStream> expected_inputs(const ProgramRef& program = {},
                                                  Location where = {}) const;
  /// The shape of the host array for `stream`.
  Shape host_shape(const Stream& stream, Location where = {}) const;

  /// The value of a variable or a constant. Downloads first if a run has outdated the host copy.
  HostArray get_tensor_data(const Tensor& tensor, Location where = {}) const;
  TensorMap<HostArray> get_tensors_data(const std::vector<Tensor>& tensors,
                                        Location where = {}) const;

  /// Does the download that `get_tensors_data` would, but can be stopped, and makes no copies.
  void refresh(const std::vector<Tensor>& tensors, const StopCondition& stop = {},
               Location where = {}) const;

  /// Sets host copies and, if attached, uploads those alone. On an error nothing is written.
  void write_variable_data(const Tensor& tensor, const HostView& data, Location where = {}) const;
  void write_variable_data(const Tensor& tensor, Number data, Location where = {}) const;
  void write_variables_data(const std::vector<std::pair<Tensor, HostView>>& tensors,
                            Location where = {}) const;
  /// What writing `number` would put in `variable`. This lets it join a write of several.
  HostArray array_for(const Tensor& variable, Number number, Location where = {}) const;

  Ir ir() const;

 private:
  static Session start(const Ir& ir, const SessionOptions& options);
  Session(std::shared_ptr<detail::SessionContext> context,
          std::shared_ptr<const detail::Catalog> catalog)
      : SessionBase(std::move(context)), catalog_(std::move(catalog)) {}

  std::shared_ptr<const detail::Catalog> catalog_;
};

}  // namespace abele
