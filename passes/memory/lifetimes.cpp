#include "passes/memory/lifetimes.h"

#include "passes/graph/dataflow.h"

namespace abele::passes {

Lifetimes::Lifetimes(ir::GraphOp graph) {
  define(graph.getArguments(), 0);
  for (mlir::Operation& op : graph.getBlock()) visit(&op);
}

void Lifetimes::visit(mlir::Operation* op) {
  steps_.push_back(op);
  if (auto reshape = mlir::dyn_cast<ir::ReshapeOp>(op)) {
    numbers_.insert({reshape, number_of(reshape.getInput())});
  } else if (auto read = mlir::dyn_cast<ir::ReadOp>(op)) {
    // It yields the value that the run began with, wherever the op stands.
    const auto [first, is_new] = variables_.try_emplace(read.getVariableAttr(), lifetimes_.size());
    if (is_new) define(read.getResult(), 0);
    numbers_[read] = first->second;
  } else if (auto loop = mlir::dyn_cast<ir::LoopOp>(op)) {
    visit_loop(loop);
  } else if (auto branch = mlir::dyn_cast<ir::IfOp>(op)) {
    visit_branches(branch);
  } else {
    use(op->getOperands(), now());
    define(op->getResults(), now() + 1);
  }
}

void Lifetimes::visit_loop(ir::LoopOp loop) {
  use(loop.getInitial(), now());
  define(loop.getBody()->getArguments(), now() + 1);
  for (mlir::Operation& op : *loop.getBody()) visit(&op);

  const llvm::SmallVector<mlir::Value> inputs = inputs_of(loop);
  use(llvm::ArrayRef(inputs).drop_front(loop.getNumOperands()), now() + 1);
  loop.walk([&](ir::ReadOp read) { use(read.getResult(), now() + 1); });
  define(loop.getResults(), now() + 1);
}

void Lifetimes::visit_branches(ir::IfOp op) {
  const Time start = now();
  use(op.getCondition(), start);
  for (mlir::Operation& inner : op.getThenRegion().front()) visit(&inner);
  not_taken_.push_back({start, now() + 1});
  for (mlir::Operation& inner : op.getElseRegion().front()) visit(&inner);
  not_taken_.pop_back();
  define(op.getResults(), now() + 1);
}

void Lifetimes::define(mlir::ValueRange values, Time time) {
  for (const mlir::Value value : values) {
    numbers_[value] = lifetimes_.size();
    lifetimes_.push_back({value, {{time, time}}});
  }
}

void Lifetimes::use(mlir::ValueRange values, Time time) {
  for (const mlir::Value value : values) extend(lifetimes_[number_of(value)], time);
}

void Lifetimes::extend(Lifetime& lifetime, Time time) const {
  // The value must survive each earlier gap from which a run can get here.
  llvm::SmallVector<Span, 1> spans{lifetime.spans.front()};
  for (const Span& span : llvm::drop_begin(lifetime.spans)) {
    const auto holds_gap = [&](Span branch) {
      return branch.start < span.start && span.start <= branch.end;
    };
    if (llvm::any_of(not_taken_, holds_gap)) {
      spans.push_back(span);
    } else {
      spans.back().end = span.end;
    }
  }
  for (const Span& branch : not_taken_) {
    if (spans.front().start > branch.start || spans.back().end >= branch.end) continue;
    spans.back().end = std::max(spans.back().end, branch.start);
    spans.push_back({branch.end, branch.end});
  }
  spans.back().end = time;
  lifetime.spans = std::move(spans);
}

}  // namespace abele::passes
