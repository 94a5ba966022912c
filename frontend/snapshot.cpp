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
  for (const ir::GraphOp graph : ir::callees_first(program.op, state.symbols())) {
    const auto& used = state.graphs[state.index_of(graph)].streams;
    streams.insert(used.begin(), used.end());
  }
  const auto is_written = [&](mlir::Value ref) { return writes.is_written(ref); };
  return {.index = index,
          .name = program.name,
          .streams = {streams.begin(), streams.end()},
          .writes_variables = llvm::any_of(program.variable_refs.values(), is_written)};
}

}  // namespace

Snapshot take_snapshot(const Ir& ir) {
  IrState& state = *ir.state();
  Snapshot snapshot{.module = state.module(), .num_host_transfers = state.num_host_transfers};
  for (const auto [index, tensor] : llvm::enumerate(state.tensors)) {
    if (!tensor.data && !tensor.mapping) continue;
    snapshot.data.push_back(
        {.index = static_cast<Index>(index),
         .name = tensor.id,
         .symbol = tensor.symbol ? std::optional(tensor.symbol.str()) : std::nullopt,
         .spec = spec_of(tensor.type),
         .is_variable = tensor.role == TensorRow::Role::variable,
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
  ir::WriteAnalysis writes(state.symbols());
  for (const Index program : state.programs) {
    snapshot.programs.push_back(describe_program(state, program, writes));
  }
  return snapshot;
}

}  // namespace abele::detail
