#include "frontend/ir_state.h"

#include <atomic>
#include <cstdlib>
#include <numeric>
#include <utility>

#include "frontend/current.h"
#include "ir/builder.h"
#include "runtime/environment.h"

namespace abele::detail {
namespace {

std::atomic<std::uint64_t> next_ir_id;

template <typename Row>
Index push(std::deque<Row>& table, Row row) {
  table.push_back(std::move(row));
  return static_cast<Index>(table.size() - 1);
}

/// The output of a site's first callee that becomes its result `position`.
std::int64_t output_behind(mlir::Operation* site, unsigned position) {
  if (auto loop = mlir::dyn_cast<ir::RepeatOp>(site)) return loop.getCarried()[position];
  if (auto loop = mlir::dyn_cast<ir::WhileOp>(site)) return loop.getCarried()[position];
  if (auto choice = mlir::dyn_cast<ir::ConditionalOp>(site))
    return choice.getThenOutputs()[position];
  return position;
}

}  // namespace

ir::GraphOp GraphRow::with_signature() {
  op.setType(mlir::FunctionType::get(op.getContext(), op.getBlock().getArgumentTypes(),
                                     op.getReturn().getOperandTypes()));
  return op;
}

std::string UniqueNames::claim(const std::string& wanted, std::string_view separator) {
  const auto [entry, is_free] = next_suffix_.try_emplace(wanted, 0);
  if (is_free) return wanted;
  // Unlike the iterator, the entry itself stays put when the map grows.
  unsigned& suffix = entry->second;
  while (true) {
    std::string name = llvm::formatv("{0}{1}{2}", wanted, separator, suffix++);
    if (next_suffix_.try_emplace(name, 0).second) return name;
  }
}

IrState::IrState(Flavour flavour)
    : id(next_ir_id++),
      flavour(flavour),
      context_(mlir::MLIRContext::Threading::DISABLED),
      module_(mlir::ModuleOp::create(mlir::UnknownLoc::get(&context_))),
      symbols_(*module_) {
  context_.loadDialect<ir::AbeleDialect>();
  add_program("main", module_->getLoc());
  options.remote_dir = runtime::environment("ABELE_REMOTE_DIR");
}

mlir::ModuleOp IrState::module() {
  for (GraphRow& graph : graphs) graph.with_signature();
  return *module_;
}

mlir::Location IrState::location(Location where) {
  const auto [file, line] = blamed(where);
  if (file.empty()) return mlir::UnknownLoc::get(&context_);
  return mlir::FileLineColLoc::get(&context_, file, line, /*column=*/0);
}

Index IrState::add_graph(const std::string& stem, const std::string& name, ir::GraphOp op) {
  op.setSymName(name);
  declare(op);
  GraphRow row;
  row.op = op;
  row.stem = stem;
  row.name = name;
  return graph_by_op_[op] = push(graphs, std::move(row));
}

Index IrState::add_program(const std::string& name, mlir::Location location) {
  ir::Builder b(location, &context_);
  auto op = ir::GraphOp::create(b, name);
  op.setProgram(name);
  return programs.emplace_back(add_graph(name, name, op));
}

Index IrState::add_subgraph(const std::string& stem, ir::GraphOp op) {
  const std::size_t number = graphs.size() - programs.size();
  return add_graph(stem, llvm::formatv("{0}_subgraph({1})", stem, number), op);
}

bool IrState::has_program(std::string_view name) const {
  return llvm::any_of(programs, [&](Index program) { return graphs[program].name == name; });
}

void IrState::discard(Index graph) {
  GraphRow& row = graphs[graph];
  if (row.is_program() || row.discarded || !row.sites.empty()) return;
  row.discarded = true;
  row.streams.clear();
  for (const Index callee : row.callees.takeVector()) {
    graphs[callee].callers.remove(graph);
    std::erase_if(graphs[callee].sites, [&](Index site) { return sites[site].caller == graph; });
  }
  for (const Index tensor : row.tensors) {
    tensors[tensor].data.reset();
    if (const mlir::StringAttr symbol = std::exchange(tensors[tensor].symbol, {})) {
      symbols_.erase(symbols_.lookup(symbol));
    }
  }
  symbols_.remove(row.op);
  row.op->remove();
  discarded_.emplace_back(row.op);
}

Index IrState::add_row(TensorRow row, const std::string& name) {
  GraphRow& graph = graphs[row.graph];
  row.placement = current_placement();
  row.id = tensor_ids_.claim(graph.prefix() + name, "__t");
  const Index index = graph.tensors.emplace_back(push(tensors, std::move(row)));
  return tensor_by_id_[tensors[index].id] = index;
}

Index IrState::add_tensor(Index graph, mlir::Value value, const std::string& name) {
  const Index index = add_row({.graph = graph, .type = ir::type_of(value), .value = value}, name);
  return tensor_by_value_[value] = index;
}

Index IrState::add_variable(TensorRow row, const std::string& name, mlir::Location location) {
  const Index index = add_row(std::move(row), name);
  TensorRow& added = tensors[index];
  if (!added.holding.is_handle()) {
    ir::Builder b(location, &context_);
    added.symbol = declare(ir::VariableOp::create(b, added.id, added.type));
  }
  return index;
}

mlir::StringAttr IrState::member_index(const ReplicaGrouping& grouping, mlir::Location location) {
  mlir::StringAttr& symbol = member_indices_[grouping.assignment()];
  if (symbol) return symbol;
  const std::string name = llvm::formatv("member_index({0})", member_indices_.size() - 1);
  ir::Builder b(location, &context_);
  const auto type = ir::TensorType::get({}, b.getI32Type());
  symbol = declare(ir::VariableOp::create(b, name, type, /*constant=*/true));
  HostArray ranks(int32, {grouping.group_size()});
  std::iota(ranks.span<std::int32_t>().begin(), ranks.span<std::int32_t>().end(), 0);
  // Group k of the transpose holds the replicas of rank k.
  push(tensors, {.graph = kMainGraph,
                 .role = TensorRow::Role::constant,
                 .id = name,
                 .type = type,
                 .symbol = symbol,
                 .data = std::make_shared<const HostArray>(std::move(ranks)),
                 .holding = {.groups = grouping.transpose().groups()}});
  return symbol;
}

Index IrState::add_constant(Index graph, mlir::Value value, const std::string& name,
                            HostArray data) {
  const Index index = add_tensor(graph, value, name);
  TensorRow& row = tensors[index];
  row.role = TensorRow::Role::constant;
  row.data = std::make_shared<const HostArray>(std::move(data));
  if (auto read = value.getDefiningOp<ir::ReadOp>()) {
    ir::Builder b(value.getLoc(), &context_);
    row.symbol = declare(ir::VariableOp::create(b, row.id, row.type, /*constant=*/true));
    read.setVariable(row.symbol);
  }
  return index;
}

Index IrState::tensor_of(Index graph, mlir::Value value) {
  const auto found = tensor_by_value_.find(value);
  return found != tensor_by_value_.end() ? found->second : add_tensor(graph, value, kDefaultName);
}

std::optional<Index> IrState::find_tensor(std::string_view id) const {
  const auto found = tensor_by_id_.find(id);
  return found != tensor_by_id_.end() ? std::optional(found->second) : std::nullopt;
}

std::string IrState::name_of(Index tensor) const {
  const TensorRow& row = tensors[tensor];
  return row.id.substr(graphs[row.graph].prefix().size());
}

Index IrState::add_input(Index graph, mlir::BlockArgument argument, const std::string& name,
                         Shape meta_shape) {
  const Index index = graphs[graph].inputs.emplace_back(add_tensor(graph, argument, name));
  tensors[index].meta_shape = std::move(meta_shape);
  tensors[index].as_input = argument.getArgNumber();
  return index;
}

Index IrState::capture(Index graph, Index tensor) {
  GraphRow& row = graphs[graph];
  const auto [entry, is_new] = row.captures.try_emplace(tensor);
  if (is_new) {
    const mlir::BlockArgument argument =
        row.op.getBlock().addArgument(tensors[tensor].type, row.op.getLoc());
    row.by_reference.insert(argument.getArgNumber());
    entry->second = add_input(graph, argument, name_of(tensor), tensors[tensor].meta_shape);
  }
  return entry->second;
}

unsigned IrState::note_output(Index graph, Index tensor) {
  const unsigned position = graphs[graph].outputs.size();
  graphs[graph].outputs.push_back(tensor);
  if (!tensors[tensor].as_output) tensors[tensor].as_output = position;
  return position;
}

void IrState::append_outputs(Index graph, llvm::ArrayRef<Index> outputs) {
  GraphRow& row = graphs[graph];
  llvm::SmallVector<mlir::Value> values;
  for (const Index output : outputs) {
    note_output(graph, output);
    values.push_back(tensors[output].value);
  }
  row.op.getReturn().getValuesMutable().append(values);
  if (!row.sites.empty()) row.with_signature();
  for (const Index site : row.sites) grow(sites[site]);
}

void IrState::grow(SiteRow& site) {
  auto call = mlir::dyn_cast<ir::CallOp>(site.op);
  if (!call) return;
  for (const mlir::Value result : call.getResults()) tensor_by_value_.erase(result);
  const std::optional<Index> whole = op_of(call);
  op_by_part_.erase(call);
  site.op = ir::grow_call(call, graphs[site.callee].op);
  if (whole) op_by_part_[site.op] = *whole;
  for (const auto [output, result] : llvm::zip(site.outputs, site.op->getResults())) {
    tensors[output].value = result;
    tensor_by_value_[result] = output;
  }
  add_results(site, kDefaultName);
}

void IrState::add_results(SiteRow& site, const std::string& name) {
  const auto meta_shape_of = [&](Index callee, std::int64_t output) {
    return tensors[graphs[callee].outputs[output]].meta_shape;
  };
  for (const mlir::OpResult result : site.op->getResults().drop_front(site.outputs.size())) {
    const unsigned position = result.getResultNumber();
    Shape meta_shape = meta_shape_of(site.callee, output_behind(site.op, position));
    if (site.else_callee && meta_shape.empty()) {
      meta_shape = meta_shape_of(*site.else_callee,
                                 mlir::cast<ir::ConditionalOp>(site.op).getElseOutputs()[position]);
    }
    const Index output = site.outputs.emplace_back(add_tensor(site.caller, result, name));
    tensors[output].meta_shape = std::move(meta_shape);
  }
}

llvm::DenseMap<Index, int> IrState::depths_after_call(Index caller, Index callee) const {
  llvm::DenseMap<Index, int> depths;
  llvm::SmallVector<std::pair<Index, int>> pending{{caller, graphs[callee].depth + 1}};
  while (!pending.empty()) {
    const auto [graph, depth] = pending.pop_back_val();
    if (depth <= depths.lookup_or(graph, graphs[graph].depth)) continue;
    depths[graph] = depth;
    if (depth > kMaxCallDepth) break;
    for (const Index above : graphs[graph].callers) pending.emplace_back(above, depth + 1);
  }
  return depths;
}

void IrState::check_call(const Blame& blame, Index caller, Index callee) const {
  const llvm::DenseMap<Index, int> depths = depths_after_call(caller, callee);
  // Only a graph that reaches the caller gets deeper.
  if (depths.contains(callee)) {
    blame.fail<ValueError>("calling '{0}' from '{1}' would be recursive", graphs[callee].name,
                           graphs[caller].name);
  }
  if (llvm::is_contained(depths.values(), kMaxCallDepth + 1)) {
    blame.fail<ValueError>("calling '{0}' from '{1}' would nest calls more than {2} deep",
                           graphs[callee].name, graphs[caller].name, kMaxCallDepth);
  }
}

Index IrState::add_site(Index caller, mlir::Operation* op, std::vector<Index> inputs,
                        const std::string& output_name) {
  const auto index = static_cast<Index>(sites.size());
  llvm::SmallVector<Index, 2> callees;
  for (const mlir::StringAttr symbol : ir::callees_of(op)) {
    const Index callee = callees.emplace_back(index_of(symbols_.lookup<ir::GraphOp>(symbol)));
    for (const auto& [graph, depth] : depths_after_call(caller, callee)) {
      graphs[graph].depth = depth;
    }
    graphs[caller].callees.insert(callee);
    graphs[callee].callers.insert(caller);
    graphs[callee].sites.push_back(index);
  }

  SiteRow site{.op = op, .caller = caller, .callee = callees.front(), .inputs = std::move(inputs)};
  if (mlir::isa<ir::ConditionalOp>(op)) site.else_callee = callees.back();
  add_results(site, output_name);
  return push(sites, std::move(site));
}

Index IrState::add_op(Index graph, OpRow row, llvm::ArrayRef<mlir::Operation*> parts) {
  const Index index = graphs[graph].ops.emplace_back(push(ops, std::move(row)));
  for (mlir::Operation* part : parts) op_by_part_[part] = index;
  return index;
}

void IrState::adopt_ops(Index graph) {
  const auto tensors_of = [&](mlir::ValueRange values) {
    std::vector<Index> found;
    for (const mlir::Value value : values) found.push_back(tensor_of(graph, value));
    return found;
  };
  for (mlir::Operation& next :
       llvm::make_early_inc_range(graphs[graph].op.getBlock().without_terminator())) {
    mlir::Operation* op = &next;
    if (mlir::isa<ir::ConstantOp, ir::ReadOp>(op)) continue;
    if (auto call = mlir::dyn_cast<ir::CallOp>(op)) {
      // A given gradient graph may be the forward graph, which has only just gained outputs.
      op = ir::grow_call(call, symbols_.lookup<ir::GraphOp>(call.getCallee()));
    }
    OpRow row{.kind = op->getName().stripDialect().str(), .inputs = tensors_of(op->getOperands())};
    if (ir::callees_of(op).empty()) {
      row.outputs = tensors_of(op->getResults());
    } else {
      row.site = add_site(graph, op, row.inputs, kDefaultName);
    }
    add_op(graph, std::move(row), op);
  }
}

std::optional<Index> IrState::op_of(mlir::Operation* part) const {
  const auto found = op_by_part_.find(part);
  return found != op_by_part_.end() ? std::optional(found->second) : std::nullopt;
}

Op describe_op(IrState& state, Index op) {
  const OpRow& row = state.ops[op];
  return {
      .kind = row.kind,
      .inputs = state.wrap_all<Tensor>(row.site ? state.sites[*row.site].inputs : row.inputs),
      .outputs = state.wrap_all<Tensor>(row.site ? state.sites[*row.site].outputs : row.outputs)};
}

}  // namespace abele::detail
