#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "abele/context.h"
#include "abele/graph.h"
#include "abele/handle.h"
#include "abele/host_array.h"
#include "abele/ir.h"
#include "abele/ops/call.h"
#include "abele/remote_buffer.h"
#include "abele/streams.h"
#include "abele/tensor.h"
#include "frontend/errors.h"
#include "frontend/mapping.h"
#include "ir/ops.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringMap.h"

namespace abele::detail {

/// A position in one of the tables of an IrState.
using Index = std::uint32_t;

inline constexpr Index kMainGraph = 0;
/// The longest chain of calls. Passes recurse along it, so it bounds their stacks.
inline constexpr int kMaxCallDepth = 64;

/// How the replicas hold a variable's data.
struct Holding {
  /// Null for one group of however many replicas there come to be.
  std::shared_ptr<const runtime::Grouping> groups;
  /// The replicas that share a value between them. Null unless it is sharded.
  std::shared_ptr<const runtime::Grouping> shard_sets;
  RetrievalMode retrieval_mode = RetrievalMode::one_per_group;
  /// Its entry, if it lives in a remote buffer.
  std::optional<std::int64_t> entry;

  /// Whether the variable only stands, on the host, for storage of another type.
  bool is_handle() const { return entry || shard_sets; }
};

struct TensorRow {
  /// A `shard` is the storage behind the handle of a `replica_sharded_variable`.
  enum class Role : std::uint8_t { value, variable, shard, constant };

  Index graph;
  Role role = Role::value;
  std::string id;
  ir::TensorType type;
  Shape meta_shape;
  /// Null for a variable or a shard, which has a value in each program that uses it.
  mlir::Value value;
  /// Of its `abele.variable`, if it has one.
  mlir::StringAttr symbol;
  /// Of a variable or a constant.
  std::shared_ptr<const HostArray> data;
  /// A mapped variable has this instead.
  std::shared_ptr<const Mapping> mapping;
  Holding holding;
  /// Its position among the inputs of its graph, and its first among the outputs.
  std::optional<unsigned> as_input;
  std::optional<unsigned> as_output;
  Placement placement;

  bool is_shared_by_programs() const { return role == Role::variable || role == Role::shard; }
};

struct GraphRow {
  /// Until it is called, its function type may lag behind its inputs and outputs: see
  /// `with_signature`.
  ir::GraphOp op;
  /// As the user gave it.
  std::string stem;
  std::string name;
  std::vector<Index> tensors;
  std::vector<Index> ops;
  std::vector<Index> inputs;
  std::vector<Index> outputs;
  /// The positions of the outputs that autodiff did not append.
  std::vector<std::int64_t> declared_outputs;
  llvm::SetVector<std::int64_t> by_reference;
  /// The sites that call this graph.
  std::vector<Index> sites;
  llvm::SetVector<Index> callers;
  llvm::SetVector<Index> callees;
  /// The longest chain of calls that starts here.
  int depth = 0;
  /// The streams that its own ops use.
  llvm::SetVector<Index> streams;
  /// Its `variable_ref` for each variable's symbol.
  llvm::DenseMap<mlir::StringAttr, mlir::Value> variable_refs;
  /// While set, a tensor of another graph that an op uses becomes a new input, by reference.
  bool lifts_captures = false;
  /// From each such tensor to its input, in the order of those inputs.
  llvm::MapVector<Index, Index> captures;
  /// By their handles, which rise.
  std::map<std::uint64_t, OpCreatedHook> hooks;
  /// Its tracing threw, so it is no longer in the module.
  bool discarded = false;

  /// `op`, with its function type up to date. Doing that for each new input or output would be
  /// quadratic in time, and in memory too, since the context keeps every type that it has made.
  ir::GraphOp with_signature();
  bool is_program() const { return static_cast<bool>(ir::GraphOp(op).getProgramAttr()); }
  /// What the ids of its tensors begin with. Programs have none, and so share their names.
  std::string prefix() const { return is_program() ? "" : name + "/"; }
};

struct StreamRow {
  ir::StreamOp op;
  std::string name;
};

struct BufferRow {
  /// Its first axis numbers the entries.
  ir::VariableOp op;
  Shape meta_shape;
  /// The number of shards, if `replica_sharded_buffer` made it.
  std::optional<std::int64_t> shard_over;
  /// The variable in each entry that has one.
  std::map<std::int64_t, Index> variables;
  /// By an op or a variable.
  bool is_used = false;
};

/// A `call`, `repeat`, `while` or `conditional`.
struct SiteRow {
  mlir::Operation* op;
  Index caller;
  /// Of a conditional, the "then" branch.
  Index callee;
  std::optional<Index> else_callee;
  /// One for each operand of `op`.
  std::vector<Index> inputs;
  std::vector<Index> outputs;
};

/// One `in_sequence` block. Blocks that lie inside it count as single ops.
struct SequenceBlock {
  bool ordered;
  std::shared_ptr<const SequenceBlock> parent;
};

/// An op as the user knows it, which may be several of the dialect's.
struct OpRow {
  std::string kind;
  std::vector<Index> inputs;
  std::vector<Index> outputs;
  /// Of a call, whose outputs are its site's, as they may grow.
  std::optional<Index> site;
  /// The innermost block that it was made in, if any constrains it.
  std::shared_ptr<const SequenceBlock> block;
};

/// Hands out names that differ, in constant time however often one is asked for.
class UniqueNames {
 public:
  bool contains(std::string_view name) const { return next_suffix_.contains(name); }
  /// `wanted` if it is free, and otherwise `wanted`, `separator` and a number.
  std::string claim(const std::string& wanted, std::string_view separator);

 private:
  llvm::StringMap<unsigned> next_suffix_;
};

/// All that an Ir holds: the module, and the tables that handles index. Handles go through the
/// tables because a call that grows is a new op with new values. Rows never move.
class IrState : public std::enable_shared_from_this<IrState> {
 public:
  explicit IrState(Flavour flavour);

  mlir::MLIRContext* context() { return &context_; }
  /// With every signature up to date.
  mlir::ModuleOp module();
  const mlir::SymbolTable& symbols() const { return symbols_; }
  mlir::Location location(Location where);

  /// The public object for a row.
  template <typename Object>
  Object wrap(Index index) {
    return Object(Handle(shared_from_this(), index));
  }

  template <typename Object, typename Indices>
  std::vector<Object> wrap_all(const Indices& indices) {
    std::vector<Object> objects;
    objects.reserve(indices.size());
    for (const Index index : indices) objects.push_back(wrap<Object>(index));
    return objects;
  }

  /// Moves a declaration into the module. If its name is taken, it gets another.
  mlir::StringAttr declare(mlir::Operation* op) { return symbols_.insert(op); }

  Index add_program(const std::string& name, mlir::Location location);
  Index add_subgraph(const std::string& stem, ir::GraphOp op);
  Index index_of(ir::GraphOp graph) const { return graph_by_op_.at(graph); }
  bool has_program(std::string_view name) const;
  /// Takes a subgraph and its constants out of the module, unless something calls it.
  void discard(Index graph);

  Index add_tensor(Index graph, mlir::Value value, const std::string& name);
  /// Records a variable or a shard, and declares its storage unless `row` has a symbol.
  Index add_variable(TensorRow row, const std::string& name, mlir::Location location);
  /// The symbol of a constant scalar that is each replica's rank in its group. No graph lists it.
  mlir::StringAttr member_index(const ReplicaGrouping& grouping, mlir::Location location);
  /// Makes `value`, of an `abele.constant` or an `abele.read` that lacks its symbol, a constant.
  Index add_constant(Index graph, mlir::Value value, const std::string& name, HostArray data);
  bool has_tensor(mlir::Value value) const { return tensor_by_value_.contains(value); }
  /// The tensor of `value`, which gets one if it has none.
  Index tensor_of(Index graph, mlir::Value value);
  std::optional<Index> find_tensor(std::string_view id) const;
  std::string name_of(Index tensor) const;

  /// Records an argument that the graph's block has already.
  Index add_input(Index graph, mlir::BlockArgument argument, const std::string& name,
                  Shape meta_shape = {});
  /// The input that stands for `tensor` in a graph that lifts captures.
  Index capture(Index graph, Index tensor);
  /// Records the next output, which the graph's `return` has already, and gives its position.
  unsigned note_output(Index graph, Index tensor);
  /// Appends to the outputs of `graph`, and to the results of its calls.
  void append_outputs(Index graph, llvm::ArrayRef<Index> outputs);

  /// Throws ValueError if such a call would recurse or nest too deeply.
  void check_call(const Blame& blame, Index caller, Index callee) const;
  /// Records an op that runs graphs, and makes tensors of its results.
  Index add_site(Index caller, mlir::Operation* op, std::vector<Index> inputs,
                 const std::string& output_name);

  /// Records an op of the user's, which is made of `parts`.
  Index add_op(Index graph, OpRow row, llvm::ArrayRef<mlir::Operation*> parts);
  /// Records the ops and sites of a graph that was built without the tables, once it has its
  /// inputs and its callees have rows. A `call` first gains any results that it lacks.
  void adopt_ops(Index graph);
  /// The op of the user's that `part` belongs to. Constants and variables belong to none.
  std::optional<Index> op_of(mlir::Operation* part) const;

  const std::uint64_t id;
  const Flavour flavour;
  IrOptions options;
  std::uint64_t next_hook = 0;
  std::int64_t num_host_transfers = 1;
  Replication replication;
  /// Each number of replicas that something was built for, and the first call that relied on it.
  std::map<std::int64_t, std::string> assumed_replicas;
  /// Then the replication is final.
  bool has_session = false;
  std::deque<TensorRow> tensors;
  std::deque<GraphRow> graphs;
  std::deque<StreamRow> streams;
  std::deque<BufferRow> buffers;
  std::deque<SiteRow> sites;
  std::deque<OpRow> ops;
  std::vector<Index> programs;
  UniqueNames stream_names;

 private:
  Index add_graph(const std::string& stem, const std::string& name, ir::GraphOp op);
  Index add_row(TensorRow row, const std::string& name);
  void grow(SiteRow& site);
  /// Makes tensors of the results of a site that have none yet.
  void add_results(SiteRow& site, const std::string& name);
  /// The new depth of each graph that would get deeper. It stops at the first above the limit.
  llvm::DenseMap<Index, int> depths_after_call(Index caller, Index callee) const;

  mlir::MLIRContext context_;
  mlir::OwningOpRef<mlir::ModuleOp> module_;
  mlir::SymbolTable symbols_;
  /// Kept, because handles to their tensors may remain.
  std::vector<mlir::OwningOpRef<ir::GraphOp>> discarded_;
  UniqueNames tensor_ids_;
  /// By the assignment of their grouping.
  std::map<std::vector<std::int64_t>, mlir::StringAttr> member_indices_;
  llvm::DenseMap<llvm::StringRef, Index> tensor_by_id_;
  llvm::DenseMap<mlir::Value, Index> tensor_by_value_;
  llvm::DenseMap<mlir::Operation*, Index> graph_by_op_;
  llvm::DenseMap<mlir::Operation*, Index> op_by_part_;
};

inline constexpr const char* kDefaultName = "t";

Op describe_op(IrState& state, Index op);

inline TensorRow& row_of(const Tensor& tensor) {
  return tensor.handle().ir()->tensors[tensor.handle().index()];
}

inline GraphRow& row_of(const Graph& graph) {
  return graph.handle().ir()->graphs[graph.handle().index()];
}

inline SiteRow& row_of(const CallSiteInfo& site) {
  return site.handle().ir()->sites[site.handle().index()];
}

inline BufferRow& row_of(const RemoteBuffer& buffer) {
  return buffer.handle().ir()->buffers[buffer.handle().index()];
}

inline StreamRow& row_of(const Stream& stream) {
  return stream.handle().ir()->streams[stream.handle().index()];
}

}  // namespace abele::detail
