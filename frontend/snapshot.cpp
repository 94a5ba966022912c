#include "frontend/snapshot.h"

#include <set>

#include "frontend/ir_state.h"
#include "frontend/types.h"
#include "ir/functionalise.h"

namespace abele::detail {
namespace {

Snapshot::Program describe_program(const IrState& state, Index index, ir::WriteAnalysis& writes) {
  const GraphRow& program = state.graphs[index];
  std::set<Index> streams;
  bool stores_remotely = false;
  for (ir::GraphOp graph : ir::callees_first(program.op, state.symbols())) {
    const auto& used = state.graphs[state.index_of(graph)].streams;
    streams.insert(used.begin(), used.end());
    stores_remotely = stores_remotely || !graph.getOps<ir::RemoteStoreOp>().empty();
  }
  const auto is_written = [&](mlir::Value ref) { return writes.is_written(ref); };
  return {.index = index,
          .name = program.name,
          .streams = {streams.begin(), streams.end()},
          .writes_variables =
              stores_remotely || llvm::any_of(program.variable_refs.values(), is_written)};
}

std::shared_ptr<const runtime::Distribution> distribution_of(const Holding& holding,
                                                             std::int64_t replicas) {
  using runtime::Grouping;
  const bool all_replicas = holding.retrieval_mode == RetrievalMode::all_replicas;
  const bool is_grouped = holding.groups && holding.groups->num_groups() > 1;
  if (!is_grouped && !holding.shard_sets && !all_replicas) return nullptr;
  return std::make_shared<const runtime::Distribution>(runtime::Distribution{
      .groups = is_grouped ? *holding.groups : Grouping::strided(replicas, 1, replicas),
      .shard_sets = holding.shard_sets ? *holding.shard_sets : Grouping::strided(replicas, 1, 1),
      .all_replicas = all_replicas});
}

void check_replica_count(const IrState& state) {
  for (const auto& [replicas, call] : state.assumed_replicas) {
    if (replicas == state.replication.total) continue;
    Blame{"Session", kNowhere}.fail<ValueError>(
        "replication_factor is {0}, but it was {1} for {2}; set it before building the graphs",
        state.replication.total, replicas, call);
  }
}

}  // namespace

Snapshot take_snapshot(const Ir& ir) {
  IrState& state = *ir.state();
  check_replica_count(state);
  Snapshot snapshot{.module = state.module(),
                    .num_host_transfers = state.num_host_transfers,
                    .replication = state.replication,
                    .remote_dir = state.options.remote_dir};
  ir::WriteAnalysis writes(state.symbols());
  const auto is_written = [&](const TensorRow& variable) {
    return variable.holding.entry || llvm::any_of(state.programs, [&](Index program) {
             const mlir::Value ref = state.graphs[program].variable_refs.lookup(variable.symbol);
             return ref && writes.is_written(ref);
           });
  };
  for (const auto [index, tensor] : llvm::enumerate(state.tensors)) {
    if (!tensor.data && !tensor.mapping) continue;
    snapshot.data.push_back(
        {.index = static_cast<Index>(index),
         .name = tensor.id,
         .symbol = tensor.symbol ? std::optional(tensor.symbol.str()) : std::nullopt,
         .entry = tensor.holding.entry.value_or(0),
         .spec = spec_of(tensor.type),
         .is_variable = tensor.role == TensorRow::Role::variable,
         .is_written = is_written(tensor),
         .distribution = distribution_of(tensor.holding, state.replication.total),
         .data = tensor.data,
         .mapping = tensor.mapping});
  }
  for (const auto [index, stream] : llvm::enumerate(state.streams)) {
    snapshot.streams.push_back(
        {.index = static_cast<Index>(index),
         .name = stream.name,
         .symbol = stream.op.getSymName().str(),
         .spec = spec_of(stream.op.getType()),
         .is_host_to_device = stream.op.getDirection() == ir::Direction::h2d});
  }
  for (const Index program : state.programs) {
    snapshot.programs.push_back(describe_program(state, program, writes));
  }
  return snapshot;
}

}  // namespace abele::detail
