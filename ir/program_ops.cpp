// The ops that use variables and streams, and those that run other ops.

#include "ir/ops.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/STLExtras.h"

namespace abele::ir {
namespace {

using Symbols = mlir::SymbolTableCollection;

bool in_functional_module(mlir::Operation* op) {
  auto module = op->getParentOfType<mlir::ModuleOp>();
  return module && module->hasAttr(kFunctionalAttr);
}

mlir::LogicalResult verify_types(mlir::Operation* op, llvm::StringRef what, mlir::ValueRange values,
                                 mlir::TypeRange expected) {
  mlir::TypeRange actual(values);
  if (actual == expected) return mlir::success();
  return op->emitOpError() << what << " must be (" << expected << "), not (" << actual << ")";
}

/// Reports an error and returns null if `name` is not a `Declaration`.
template <typename Declaration>
Declaration resolve(mlir::Operation* user, mlir::FlatSymbolRefAttr name, Symbols& symbols) {
  auto found = symbols.lookupNearestSymbolFrom<Declaration>(user, name);
  if (!found) user->emitOpError() << name << " names no " << Declaration::getOperationName();
  return found;
}

/// Also checks that the variable or stream holds values like `value`.
template <typename Declaration>
Declaration resolve_for(mlir::Value value, mlir::Operation* user, mlir::FlatSymbolRefAttr name,
                        Symbols& symbols) {
  auto found = resolve<Declaration>(user, name, symbols);
  if (!found || found.getType() == value.getType()) return found;
  user->emitOpError() << name << " holds " << found.getType() << ", not " << value.getType();
  return nullptr;
}

template <typename Op>
mlir::LogicalResult verify_mutable(Op op, mlir::Value value, Symbols& symbols) {
  auto variable = resolve_for<VariableOp>(value, op, op.getVariableAttr(), symbols);
  if (!variable) return mlir::failure();
  if (variable.getConstant()) return op.emitOpError() << op.getVariableAttr() << " is a constant";
  if (variable.getRemote()) return op.emitOpError() << op.getVariableAttr() << " is remote";
  return mlir::success();
}

template <typename Op>
mlir::LogicalResult verify_entry(Op op, mlir::Value entry, Symbols& symbols) {
  auto variable = resolve<VariableOp>(op, op.getVariableAttr(), symbols);
  if (!variable) return mlir::failure();
  const TensorType whole = variable.getType();
  if (!variable.getRemote() || whole.getRank() == 0 || whole.getDimSize(0) == 0) {
    return op.emitOpError() << op.getVariableAttr() << " has no remote entries";
  }
  return verify_types(op, "an entry", entry, whole.clone(whole.getShape().drop_front()));
}

template <typename Op>
mlir::LogicalResult verify_transfer(Op op, mlir::Value value, Direction direction,
                                    Symbols& symbols) {
  auto stream = resolve_for<StreamOp>(value, op, op.getStreamAttr(), symbols);
  if (!stream) return mlir::failure();
  if (stream.getDirection() == direction) return mlir::success();
  return op.emitOpError() << op.getStreamAttr() << " flows the other way";
}

/// Checks how `op` passes `inputs` to a graph, and returns that graph if all is well.
GraphOp resolve_callee(mlir::Operation* op, mlir::FlatSymbolRefAttr name, mlir::ValueRange inputs,
                       llvm::ArrayRef<int64_t> by_reference, Symbols& symbols) {
  auto callee = resolve<GraphOp>(op, name, symbols);
  if (!callee || failed(verify_types(op, "inputs", inputs, callee.getArgumentTypes()))) {
    return nullptr;
  }
  if (callee.getProgram()) {
    op->emitOpError() << name << " is a program";
    return nullptr;
  }
  llvm::SmallDenseSet<int64_t> seen;
  for (int64_t input : by_reference) {
    if (input < 0 || input >= callee.getNumArguments() || !seen.insert(input).second) {
      op->emitOpError() << "by_reference [" << by_reference << "] must name distinct inputs";
      return nullptr;
    }
  }
  return callee;
}

template <typename Op>
GraphOp resolve_callee(Op op, Symbols& symbols) {
  return resolve_callee(op, op.getCalleeAttr(), op.getInputs(), op.getByReference(), symbols);
}

/// The results of `op` must be these `outputs` of `callee`, which is null if it was refused.
mlir::LogicalResult verify_outputs(mlir::Operation* op, llvm::StringRef verb, GraphOp callee,
                                   llvm::ArrayRef<int64_t> outputs) {
  if (!callee) return mlir::failure();
  llvm::SmallVector<mlir::Type> types;
  for (int64_t output : outputs) {
    if (output < 0 || output >= callee.getNumResults()) {
      return op->emitOpError() << verb << " output " << output << ", which the callee lacks";
    }
    types.push_back(callee.getResultTypes()[output]);
  }
  return verify_types(op, "results", op->getResults(), types);
}

/// What `repeat` and `while` share.
template <typename Op>
mlir::LogicalResult verify_trips(Op op, Symbols& symbols) {
  if (failed(verify_outputs(op, "carries", resolve_callee(op, symbols), op.getCarried()))) {
    return mlir::failure();
  }
  return verify_types(op, "the first inputs", op.getInputs().take_front(op.getNumResults()),
                      op.getResultTypes());
}

mlir::LogicalResult verify_guard(mlir::Operation* loop) {
  if (loop->getNumResults() > 0 && is_bool(element_of(loop->getResult(0))) &&
      rank_of(loop->getResult(0)) == 0) {
    return mlir::success();
  }
  return loop->emitOpError("must first carry a bool of rank 0");
}

template <typename Op>
mlir::LogicalResult verify_condition(Op op) {
  if (count_of(op.getCondition()) == 1) return mlir::success();
  return op.emitOpError("needs a condition of one element");
}

mlir::LogicalResult verify_yield(mlir::Operation* op, mlir::Block& block) {
  auto yield = mlir::dyn_cast<YieldOp>(block.back());
  if (!yield) return op->emitOpError("must end in a yield");
  return verify_types(op, "the yielded values", yield.getValues(), op->getResultTypes());
}

/// The body of a `loop` or `fusion` takes the op's operands and yields its results.
mlir::LogicalResult verify_body(mlir::Operation* op) {
  mlir::Block& body = op->getRegion(0).front();
  if (failed(
          verify_types(op, "the body's arguments", body.getArguments(), op->getOperandTypes()))) {
    return mlir::failure();
  }
  return verify_yield(op, body);
}

}  // namespace

mlir::LogicalResult VariableRefOp::verifySymbolUses(Symbols& symbols) {
  return verify_mutable(*this, getResult(), symbols);
}

mlir::LogicalResult ReadOp::verifySymbolUses(Symbols& symbols) {
  auto variable = resolve_for<VariableOp>(getResult(), *this, getVariableAttr(), symbols);
  if (!variable) return mlir::failure();
  if (variable.getRemote()) return emitOpError() << getVariableAttr() << " is remote";
  if (variable.getConstant()) return mlir::success();
  if (!in_functional_module(*this)) return emitOpError("reads only constants as built");
  auto graph = (*this)->getParentOfType<GraphOp>();
  if (!graph || !graph.getProgram()) return emitOpError("reads only constants in a subgraph");
  return mlir::success();
}

mlir::LogicalResult WriteOp::verifySymbolUses(Symbols& symbols) {
  if (!in_functional_module(*this)) return emitOpError("is allowed only in functional form");
  return verify_mutable(*this, getValue(), symbols);
}

mlir::LogicalResult HostLoadOp::verifySymbolUses(Symbols& symbols) {
  return verify_transfer(*this, getResult(), Direction::h2d, symbols);
}

mlir::LogicalResult HostStoreOp::verifySymbolUses(Symbols& symbols) {
  return verify_transfer(*this, getValue(), Direction::d2h, symbols);
}

mlir::LogicalResult RemoteLoadOp::verifySymbolUses(Symbols& symbols) {
  return verify_entry(*this, getResult(), symbols);
}

mlir::LogicalResult RemoteStoreOp::verifySymbolUses(Symbols& symbols) {
  return verify_entry(*this, getValue(), symbols);
}

mlir::LogicalResult CallOp::verifySymbolUses(Symbols& symbols) {
  GraphOp callee = resolve_callee(*this, symbols);
  if (!callee) return mlir::failure();
  llvm::ArrayRef<mlir::Type> outputs = callee.getResultTypes();
  // As built, a call may ignore the outputs that its callee gained later.
  if (!in_functional_module(*this)) outputs = outputs.take_front(getNumResults());
  return verify_types(*this, "results", getResults(), outputs);
}

void CallOp::getEffects(llvm::SmallVectorImpl<mlir::MemoryEffects::EffectInstance>& effects) {
  if (getPure()) return;
  effects.emplace_back(mlir::MemoryEffects::Read::get());
  effects.emplace_back(mlir::MemoryEffects::Write::get());
}

mlir::LogicalResult CustomCallOp::verify() {
  for (const mlir::NamedAttribute setting : getSettings()) {
    if (mlir::isa<mlir::DenseI64ArrayAttr, mlir::DenseF64ArrayAttr, mlir::StringAttr>(
            setting.getValue()))
      continue;
    return emitOpError() << "setting " << setting.getName()
                         << " must be an array of i64 or f64, or a string";
  }
  return mlir::success();
}

void CustomCallOp::getEffects(llvm::SmallVectorImpl<mlir::MemoryEffects::EffectInstance>& effects) {
  if (!getEffectful()) return;
  effects.emplace_back(mlir::MemoryEffects::Read::get());
  effects.emplace_back(mlir::MemoryEffects::Write::get());
}

CallOp grow_call(CallOp call, GraphOp callee) {
  if (call.getNumResults() == callee.getNumResults()) return call;
  mlir::OpBuilder builder(call);
  auto grown = CallOp::create(builder, call.getLoc(), callee.getResultTypes(), call.getCalleeAttr(),
                              call.getInputs(), call.getByReferenceAttr(), call.getPureAttr());
  grown->setDiscardableAttrs(call->getDiscardableAttrDictionary());
  call.replaceAllUsesWith(grown.getResults().take_front(call.getNumResults()));
  call.erase();
  return grown;
}

mlir::LogicalResult ParallelCallOp::verifySymbolUses(Symbols& symbols) {
  auto callee = resolve<GraphOp>(*this, getCalleeAttr(), symbols);
  if (!callee) return mlir::failure();
  const auto stacked = [&](mlir::TypeRange types, size_t count) {
    llvm::SmallVector<mlir::Type> all(types);
    for (mlir::Type& type : llvm::MutableArrayRef(all).take_front(count)) {
      llvm::SmallVector<int64_t> shape{getSharesAttr().getInt()};
      llvm::append_range(shape, mlir::cast<TensorType>(type).getShape());
      type = mlir::cast<TensorType>(type).clone(shape);
    }
    return all;
  };
  if (failed(verify_types(*this, "inputs", getInputs(),
                          stacked(callee.getArgumentTypes(), getSplit())))) {
    return mlir::failure();
  }
  return verify_types(*this, "results", getResults(),
                      stacked(callee.getResultTypes(), callee.getNumResults()));
}

mlir::LogicalResult RepeatOp::verifySymbolUses(Symbols& symbols) {
  return verify_trips(*this, symbols);
}

mlir::LogicalResult WhileOp::verifySymbolUses(Symbols& symbols) {
  return mlir::success(succeeded(verify_trips(*this, symbols)) && succeeded(verify_guard(*this)));
}

mlir::LogicalResult ConditionalOp::verifySymbolUses(Symbols& symbols) {
  if (failed(verify_condition(*this))) return mlir::failure();
  GraphOp callee =
      resolve_callee(*this, getThenCalleeAttr(), getThenInputs(), getThenByReference(), symbols);
  if (failed(verify_outputs(*this, "gives", callee, getThenOutputs()))) return mlir::failure();
  callee =
      resolve_callee(*this, getElseCalleeAttr(), getElseInputs(), getElseByReference(), symbols);
  return verify_outputs(*this, "gives", callee, getElseOutputs());
}

mlir::LogicalResult IfOp::verifyRegions() {
  if (!in_functional_module(*this)) return emitOpError("is allowed only in functional form");
  return mlir::success(succeeded(verify_condition(*this)) &&
                       succeeded(verify_yield(*this, getThenRegion().front())) &&
                       succeeded(verify_yield(*this, getElseRegion().front())));
}

void LoopOp::build(mlir::OpBuilder& builder, mlir::OperationState& state, int64_t count,
                   mlir::ValueRange initial) {
  state.getOrAddProperties<Properties>().count = builder.getI64IntegerAttr(count);
  state.addOperands(initial);
  state.addTypes(initial.getTypes());
  mlir::Block& body = state.addRegion()->emplaceBlock();
  for (mlir::Value value : initial) body.addArgument(value.getType(), state.location);
}

YieldOp LoopOp::getYield() { return mlir::cast<YieldOp>(getBody()->back()); }

mlir::LogicalResult LoopOp::verifyRegions() {
  if (!in_functional_module(*this)) return emitOpError("is allowed only in functional form");
  if (failed(verify_types(*this, "results", getResults(), getOperandTypes())))
    return mlir::failure();
  if (getGuarded() && failed(verify_guard(*this))) return mlir::failure();
  return verify_body(*this);
}

YieldOp FusionOp::getYield() { return mlir::cast<YieldOp>(getBody()->back()); }

mlir::LogicalResult FusionOp::verifyRegions() {
  for (mlir::Operation& op : *getBody()) {
    if (!mlir::isMemoryEffectFree(&op)) return op.emitOpError("has effects, so it cannot be fused");
  }
  return verify_body(*this);
}

}  // namespace abele::ir
