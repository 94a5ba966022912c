#include "autodiff/activity.h"

#include <utility>

#include "ir/functionalise.h"

namespace abele::autodiff {
namespace {

bool is_real(mlir::Value value) { return ir::is_float(ir::element_of(value)); }

/// Gives `to` the sources of `from` too, and says whether any was new.
bool inherit(Dependences::Sources& sources, mlir::Value to, mlir::Value from) {
  const llvm::BitVector inherited = sources.lookup(from);
  llvm::BitVector& own = sources[to];
  const unsigned before = own.count();
  own |= inherited;
  return own.count() != before;
}

}  // namespace

ir::GraphOp Dependences::callee_of(ir::CallOp call) const {
  return symbols_.lookup<ir::GraphOp>(ir::callee_of(call));
}

Dependences::Sources Dependences::sources_in(ir::GraphOp graph) {
  Sources sources;
  for (const mlir::BlockArgument input : graph.getArguments()) {
    if (!is_real(input)) continue;
    sources[input] = llvm::BitVector(graph.getNumArguments()).set(input.getArgNumber());
  }
  propagate(graph.getBlock(), sources);
  return sources;
}

llvm::SmallVector<unsigned> Dependences::operands_behind(mlir::OpResult result) {
  mlir::Operation* op = result.getOwner();
  if (!is_real(result) || mlir::isa<ir::DetachOp>(op)) return {};
  auto call = mlir::dyn_cast<ir::CallOp>(op);
  if (!call) return llvm::to_vector(llvm::seq(op->getNumOperands()));

  ir::GraphOp callee = callee_of(call);
  const Summary& summary = summary_of(callee);
  const unsigned position = result.getResultNumber();
  const unsigned outputs = callee.getNumResults();
  if (position >= outputs) {
    return llvm::to_vector(summary.written_inputs[position - outputs].set_bits());
  }
  // An output that is newer than the summary is a saved value, which only gradient graphs use.
  if (position >= summary.outputs.size()) return {};
  return llvm::to_vector(summary.outputs[position].set_bits());
}

const Dependences::Summary& Dependences::summary_of(ir::GraphOp graph) {
  if (const auto known = summaries_.find(graph); known != summaries_.end()) return known->second;
  ir::WriteAnalysis writes(symbols_);
  ir::FunctionalGraph functional = ir::functionalise(graph, writes);
  const Sources sources = sources_in(*functional.graph);

  Summary summary;
  for (const auto [position, value] : llvm::enumerate(functional.graph->getReturn().getValues())) {
    auto& list = position < graph.getNumResults() ? summary.outputs : summary.written_inputs;
    list.emplace_back(sources.lookup(value)).resize(graph.getNumArguments());
  }
  // The user's gradient may flow where the true one does not, as in a straight-through estimator.
  if (const GradientGraph* given = given_.lookup(graph)) {
    for (const Argument& argument : given->arguments) {
      if (argument.kind != Argument::Kind::output_gradient) continue;
      for (const unsigned input : given->required) summary.outputs[argument.position].set(input);
    }
  }
  return summaries_[graph] = std::move(summary);
}

void Dependences::propagate(mlir::Block& block, Sources& sources) {
  for (mlir::Operation& op : block) {
    if (auto loop = mlir::dyn_cast<ir::LoopOp>(op)) {
      propagate(loop, sources);
      continue;
    }
    for (const mlir::OpResult result : op.getResults()) {
      for (const unsigned operand : operands_behind(result)) {
        inherit(sources, result, op.getOperand(operand));
      }
    }
  }
}

void Dependences::propagate(ir::LoopOp loop, Sources& sources) {
  const auto inherit_each = [&](mlir::ValueRange targets, mlir::ValueRange values) {
    bool grew = false;
    for (const auto [to, from] : llvm::zip_equal(targets, values)) {
      grew |= inherit(sources, to, from);
    }
    return grew;
  };
  mlir::Block& body = loop.getRegion().front();
  inherit_each(body.getArguments(), loop.getInitial());
  do {
    propagate(body, sources);
  } while (inherit_each(body.getArguments(), loop.getYield().getValues()));
  inherit_each(loop.getResults(), body.getArguments());
}

Activity::Activity(ir::GraphOp graph, const Request& request, Dependences& dependences) {
  llvm::BitVector required(graph.getNumArguments());
  for (const unsigned input : request.required) required.set(input);
  const Dependences::Sources sources = dependences.sources_in(graph);
  const auto activate_if_varied = [&](mlir::Value value) {
    const auto found = sources.find(value);
    const bool varies = found != sources.end() && found->second.anyCommon(required);
    if (varies) active_.insert(value);
    return varies;
  };

  for (const unsigned output : request.provided) {
    activate_if_varied(graph.getReturn().getOperand(output));
  }
  for (mlir::Operation& op : llvm::reverse(graph.getBlock())) {
    if (mlir::isa<ir::LoopOp>(op) || !is_active(&op)) continue;
    std::vector<unsigned> results;
    llvm::BitVector operands(op.getNumOperands());
    for (const mlir::OpResult result : op.getResults()) {
      if (!active_.contains(result)) continue;
      results.push_back(result.getResultNumber());
      for (const unsigned operand : dependences.operands_behind(result)) {
        if (activate_if_varied(op.getOperand(operand))) operands.set(operand);
      }
    }
    if (auto call = mlir::dyn_cast<ir::CallOp>(op)) {
      requests_[call] = {.graph = dependences.callee_of(call),
                         .provided = std::move(results),
                         .required = {operands.set_bits_begin(), operands.set_bits_end()}};
    }
  }
}

bool Activity::is_active(mlir::Operation* op) const {
  return llvm::any_of(op->getResults(), [&](mlir::Value value) { return active_.contains(value); });
}

}  // namespace abele::autodiff
