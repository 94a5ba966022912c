#pragma once

#include <concepts>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "abele/export.h"
#include "abele/graph.h"
#include "abele/replica_grouping.h"
#include "abele/replication.h"
#include "abele/streams.h"
#include "abele/tracing.h"

namespace abele {

/// Whose rules an Ir follows, where Abele's and PopXL's differ: see the manual.
enum class Flavour : std::uint8_t { abele, popxl };

/// What an Ir's ops and Sessions consult.
struct IrOptions {
  /// Whether a run throws if a float8 op's `log2_scale` is outside [-32, 32). Read by each Session.
  bool check_log2_scale = true;
  /// Whether a Session refuses writes that PopXL's rules would leave unordered.
  bool check_inplace_ambiguity = false;
  /// A folder whose files back remote memory, so that it may exceed RAM. Set it before making
  /// remote variables. An Ir starts with the one in ABELE_REMOTE_DIR.
  std::optional<std::string> remote_dir;
};

/// A whole tensor program: its graphs, variables and streams. Copies refer to the same program.
/// One thread at a time may build it or make a Session from it.
class ABELE_API Ir {
 public:
  explicit Ir(Flavour flavour = Flavour::abele);
  /// A program that this many replicas run, all in this process.
  explicit Ir(std::int64_t replicas, Flavour flavour = Flavour::abele, Location where = {});
  /// For a job of several processes, give it `Replication::from_launcher()`.
  explicit Ir(const Replication& replication, Flavour flavour = Flavour::abele,
              Location where = {});
  explicit Ir(std::shared_ptr<detail::IrState> state) : state_(std::move(state)) {}

  // Moving copies, so that there is no empty state.
  Ir(const Ir&) = default;
  Ir& operator=(const Ir&) = default;
  ~Ir() = default;

  /// Unique in the process.
  std::uint64_t id() const;

  Flavour flavour() const;
  IrOptions& options() const;

  /// The program that a Session runs by default.
  Graph main_graph() const;
  /// Another top-level graph over the same variables.
  Graph add_program(const std::string& name, Location where = {}) const;
  /// The main graph, then the added programs.
  std::vector<Graph> programs() const;

  Graph create_empty_graph(const std::optional<std::string>& name = {}, Location where = {}) const;

  /// Calls `fn(args...)` once to fill a new graph. Each Tensor or TensorSpec argument becomes an
  /// input, as does each element of a vector of them; other arguments pass through. `fn` returns
  /// the outputs: nothing, a tensor, or a range or tuple of tensors.
  template <typename Fn, typename... Args>
    requires(!std::convertible_to<Fn, std::string_view>)
  Graph create_graph(Fn&& fn, Args&&... args) const {
    return create_graph("graph", std::forward<Fn>(fn), std::forward<Args>(args)...);
  }

  /// The same, with a name for the graph.
  template <typename Fn, typename... Args>
  Graph create_graph(std::string_view name, Fn&& fn, Args&&... args) const {
    const Graph graph = create_empty_graph(std::string(name), detail::kNowhere);
    try {
      const GraphScope scope = graph.enter();
      detail::trace(std::forward<Fn>(fn), std::forward<Args>(args)...);
    } catch (...) {
      detail::discard(graph);
      throw;
    }
    return graph;
  }

  /// How many elements each stream's host array holds.
  std::int64_t num_host_transfers() const;
  void set_num_host_transfers(std::int64_t count) const;

  Replication replication() const;
  /// The number of replicas in all processes.
  std::int64_t replication_factor() const { return replication().total; }
  /// The number in this process.
  std::int64_t instance_replication_factor() const { return replication().local; }
  /// Throws RuntimeError once the Ir has had a Session. Set it before using groupings, collectives
  /// or shards: a Session refuses those that were made for another number of replicas.
  void set_replication(const Replication& replication, Location where = {}) const;
  /// The same, keeping the number of processes.
  void set_replication_factor(std::int64_t replicas, Location where = {}) const;

  /// Replica r is in group `r / (stride * group_size) * stride + r % stride`.
  ReplicaGrouping replica_grouping(const GroupingOptions& options = {}, Location where = {}) const;
  /// From the group of each replica. Groups are numbered from 0 in order of appearance.
  ReplicaGrouping replica_grouping_from_assignments(const std::vector<std::int64_t>& assignment,
                                                    Location where = {}) const;

  /// The streams that some op uses, in order of creation.
  std::vector<HostToDeviceStream> get_all_h2d_streams() const;
  std::vector<DeviceToHostStream> get_all_d2h_streams() const;

  /// The program as MLIR. The text is for people, and is not a stable format.
  std::string str() const;

  /// Draws the graphs in "<check>.dot", in `save_dir` or else the working directory, and returns
  /// the file's path. It makes the directory if need be.
  std::filesystem::path dot_checkpoint(const std::string& check,
                                       const std::optional<std::filesystem::path>& save_dir = {},
                                       Location where = {}) const;

  bool operator==(const Ir&) const = default;
  const std::shared_ptr<detail::IrState>& state() const { return state_; }

 private:
  std::shared_ptr<detail::IrState> state_;
};

}  // namespace abele

template <>
struct std::hash<abele::Ir> {
  std::size_t operator()(const abele::Ir& ir) const { return ir.id(); }
};
