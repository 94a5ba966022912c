#include "autodiff/activity.h"

#include <utility>

#include "autodiff/custom_gradient.h"
#include "ir/functionalise.h"

namespace abele::autodiff {
namespace {

bool is_real(mlir::Value value) { return ir::is_float(ir::element_of(value)); }

}  // namespace

ir::GraphOp Dependences::callee_of(ir::CallOp call) const {
  return symbols_.lookup<ir::GraphOp>(ir::callee_of(call));
}

std::optional<GradientGraph> Dependences::given_for(ir::GraphOp graph) const {
  if (const GradientGraph* given = given_.lookup(graph)) return *given;
  return custom_gradient_of(graph, symbols_);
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

llvm::SmallVector<mlir::Value> Dependences::values_behind(mlir::Value value) {
  if (!is_real(value)) return {};
  if (const auto argument = mlir::dyn_cast<mlir::BlockArgument>(value)) {
    auto loop = mlir::dyn_cast<ir::LoopOp>(argument.getOwner()->getParentOp());
    if (!loop) return {};
    const unsigned slot = argument.getArgNumber();
    return {loop.getOperand(slot), loop.getYield().getOperand(slot)};
  }
  const auto result = mlir::cast<mlir::OpResult>(value);
  mlir::Operation* op = result.getOwner();
  const unsigned slot = result.getResultNumber();
  if (auto loop = mlir::dyn_cast<ir::LoopOp>(op)) return {loop.getBody()->getArgument(slot)};
  llvm::SmallVector<mlir::Value> behind;
  if (mlir::isa<ir::IfOp>(op)) {
    for (mlir::Region& branch : op->getRegions()) {
      behind.push_back(branch.front().getTerminator()->getOperand(slot));
    }
  } else {
    for (const unsigned operand : operands_behind(result))
      behind.push_back(op->getOperand(operand));
  }
  return behind;
}

llvm::SmallVector<unsigned> Dependences::operands_behind(mlir::OpResult result) {
  mlir::Operation* op = result.getOwner();
  if (!is_real(result) || mlir::isa<ir::DetachOp, ir::FloorOp, ir::RoundOp>(op)) return {};
  if (mlir::isa<ir::SurrogateOp>(op)) return {1};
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
  if (const std::optional<GradientGraph> given = given_for(graph)) {
    for (const Argument& argument : given->arguments) {
      if (argument.kind != Argument::Kind::output_gradient) continue;
      for (const unsigned input : given->required) summary.outputs[argument.position].set(input);
    }
  }
  return summaries_[graph] = std::move(summary);
}

/// Gives each value the sources of those behind it, and says whether any was new.
bool Dependences::inherit(mlir::ValueRange values, Sources& sources) {
  bool grew = false;
  for (const mlir::Value value : values) {
    llvm::BitVector own = sources.lookup(value);
    const unsigned before = own.count();
    for (const mlir::Value behind : values_behind(value)) own |= sources.lookup(behind);
    grew |= own.count() != before;
    sources[value] = std::move(own);
  }
  return grew;
}

void Dependences::propagate(mlir::Block& block, Sources& sources) {
  for (mlir::Operation& op : block) {
    for (mlir::Region& region : op.getRegions()) {
      do {
        propagate(region.front(), sources);
      } while (inherit(region.getArguments(), sources));
    }
    inherit(op.getResults(), sources);
  }
}

Activity::Activity(ir::GraphOp graph, const Request& request, Dependences& dependences)
    : dependences_(dependences), judged_(llvm::from_range, graph.getArguments()) {
  for (const unsigned position : request.required) {
    if (is_real(graph.getArgument(position))) active_.insert(graph.getArgument(position));
  }
  for (const unsigned output : request.provided) provide(graph.getReturn().getOperand(output));
}

// Searches back to values that are judged already, then forward from those that are active.
void Activity::provide(mlir::Value value) {
  llvm::DenseMap<mlir::Value, llvm::SmallVector<mlir::Value, 2>> ahead;
  llvm::SmallVector<mlir::Value> pending;
  llvm::SmallVector<mlir::Value> varied;
  if (judged_.insert(value).second) pending.push_back(value);
  while (!pending.empty()) {
    const mlir::Value next = pending.pop_back_val();
    for (const mlir::Value behind : dependences_.values_behind(next)) {
      ahead[behind].push_back(next);
      if (is_active(behind)) varied.push_back(next);
      if (judged_.insert(behind).second) pending.push_back(behind);
    }
  }
  while (!varied.empty()) {
    const mlir::Value next = varied.pop_back_val();
    if (active_.insert(next).second) varied.append(ahead[next]);
  }
}

void Activity::substitute(mlir::Value value, mlir::Value original) {
  judged_.insert(value);
  if (is_active(original)) active_.insert(value);
}

bool Activity::is_active(mlir::Operation* op) const {
  return llvm::any_of(op->getResults(), [&](mlir::Value value) { return is_active(value); });
}

Request Activity::request_of(ir::CallOp call) const {
  Request request{.graph = dependences_.callee_of(call)};
  llvm::BitVector operands(call.getNumOperands());
  for (const mlir::OpResult result : call.getResults()) {
    if (!is_active(result)) continue;
    request.provided.push_back(result.getResultNumber());
    for (const unsigned operand : dependences_.operands_behind(result)) {
      if (is_active(call.getOperand(operand))) operands.set(operand);
    }
  }
  request.required.assign(operands.set_bits_begin(), operands.set_bits_end());
  return request;
}

bool Activity::passes_through_update(ir::CallOp call) const {
  return llvm::any_of(call.getResults().drop_front(dependences_.callee_of(call).getNumResults()),
                      [&](mlir::Value update) { return is_active(update); });
}

}  // namespace abele::autodiff
