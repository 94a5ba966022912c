#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "abele/export.h"
#include "abele/handle.h"
#include "abele/location.h"
#include "abele/tensor.h"

namespace abele {

class GraphScope;

/// One op of a graph. A gradient graph lists the primitives that it was built from.
struct Op {
  /// The name of the function that made it, such as "matmul".
  std::string kind;
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
};

using OpCreatedHook = std::function<void(const Op&)>;

/// A list of ops with inputs and outputs. Ops may be appended at any time, even after it is called.
class ABELE_API Graph {
 public:
  explicit Graph(const detail::Handle& handle) : handle_(handle) {}

  /// Makes this the thread's current graph, to which new ops go, while the scope lives.
  [[nodiscard]] GraphScope enter() const;

  /// "main", a program's name, or "<name>_subgraph(<n>)".
  std::string name() const;
  /// The same, which is unique in the Ir.
  std::string id() const { return name(); }
  Ir ir() const;
  Graph main_graph() const;
  /// Whether it is the main graph or was made by `Ir::add_program`.
  bool is_program() const;

  std::vector<Tensor> inputs() const;
  std::vector<Tensor> outputs() const;
  std::vector<Tensor> tensors() const;
  std::vector<Tensor> variables() const;
  std::vector<Tensor> constants() const;
  std::vector<Graph> called_graphs() const;
  /// In order of creation. Variables and constants are not ops.
  std::vector<Op> ops() const;
  /// The tensor with this id or name. Throws ValueError if there is none.
  Tensor get_tensor(std::string_view tensor_id) const;
  bool contains(const Tensor& tensor) const;

  /// Calls `fn` after each op that is appended to this graph, and returns a handle for removing it.
  std::uint64_t register_op_created_hook(OpCreatedHook fn) const;
  /// Throws ValueError if this graph has no such hook.
  void remove_op_created_hook(std::uint64_t handle, Location where = {}) const;

  bool operator==(const Graph&) const = default;
  const detail::Handle& handle() const { return handle_; }

 private:
  detail::Handle handle_;
};

/// Python's `with graph:`. Ending it restores the graph that was current before.
class ABELE_API GraphScope {
 public:
  /// Throws RuntimeError if a graph of another Ir is current.
  explicit GraphScope(const Graph& graph);
  GraphScope(const GraphScope&) = delete;
  GraphScope& operator=(const GraphScope&) = delete;
  ~GraphScope();
};

struct InputOptions {
  std::optional<std::string> name;
  /// Writes to the input reach the caller's tensor.
  bool by_ref = false;
  /// For a shard, the shape of the whole.
  Shape meta_shape;
};

/// Appends an input to the current graph, which must be a subgraph that has no call yet.
ABELE_API Tensor graph_input(const Shape& shape, DType dtype, const InputOptions& options = {},
                             Location where = {});

/// Appends an output to the current graph. Calls that were already made gain it too.
ABELE_API void graph_output(const Tensor& t, Location where = {});

}  // namespace abele

template <>
struct std::hash<abele::Graph> : abele::detail::HandleHash {};
