#ifndef ABELE_OPS_PROGRAM
#define ABELE_OPS_PROGRAM

include "ir/dialect.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/FunctionInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Abele_AsBuiltOnly : NativeOpTrait<"AsBuiltOnly"> { let cppNamespace = "::abele::ir"; }
defvar Abele_UsesSymbol = DeclareOpInterfaceMethods<SymbolUserOpInterface>;

//===----------------------------------------------------------------------===//
// Declarations
//===----------------------------------------------------------------------===//

def GraphOp : Abele_Op<"graph", [FunctionOpInterface, IsolatedFromAbove, SingleBlock,
                                 HasParent<"::mlir::ModuleOp">]> {
  let summary = "A subgraph or, with `program`, an entry point, which has no inputs or outputs";
  let description = "Graphs may not call themselves, directly or through others.";
  let arguments = (ins SymbolNameAttr:$sym_name, TypeAttrOf<FunctionType>:$function_type,
                       OptionalAttr<DictArrayAttr>:$arg_attrs,
                       OptionalAttr<DictArrayAttr>:$res_attrs, OptionalAttr<StrAttr>:$program);
  let regions = (region SizedRegion<1>:$region);
  let skipDefaultBuilders = 1;
  let builders = [OpBuilder<(ins "::llvm::StringRef":$name)>];  // empty, but for its `return`
  let extraClassDeclaration = [{
    ::llvm::ArrayRef<::mlir::Type> getArgumentTypes() { return getFunctionType().getInputs(); }
    ::llvm::ArrayRef<::mlir::Type> getResultTypes() { return getFunctionType().getResults(); }
    ::mlir::Region* getCallableRegion() { return &getRegion(); }

    ::mlir::Block& getBlock() { return getRegion().front(); }
    ReturnOp getReturn();
    ::mlir::BlockArgument appendInput(::mlir::Type type, ::mlir::Location location);
    /// Leaves existing calls as they are: see `grow_call`.
    void appendOutput(::mlir::Value value);
  }];
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
}

def ReturnOp : Abele_Op<"return", [Pure, Terminator, HasParent<"GraphOp">]> {
  let summary = "The outputs of a graph, as they are when it ends";
  let arguments = (ins Variadic<Abele_Tensor>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
  let hasVerifier = 1;
}

def VariableOp : Abele_Op<"variable", [Symbol, HasParent<"::mlir::ModuleOp">]> {
  let summary = "Data that lasts from run to run. Its value is supplied under the symbol's name";
  let description = [{
    A `remote` one lies outside the device's memory. Its first axis numbers its entries, which only
    `remote_load` and `remote_store` reach.
  }];
  let arguments = (ins SymbolNameAttr:$sym_name, TypeAttrOf<Abele_Tensor>:$type,
                       UnitAttr:$constant, UnitAttr:$remote);
  let assemblyFormat = [{
    (`constant` $constant^)? (`remote` $remote^)? $sym_name attr-dict `:` $type
  }];
}

def StreamOp : Abele_Op<"stream", [Symbol, HasParent<"::mlir::ModuleOp">]> {
  let summary = "A queue of tensors from or to the host";
  let arguments = (ins SymbolNameAttr:$sym_name, Abele_Direction:$direction,
                       TypeAttrOf<Abele_Tensor>:$type);
  let assemblyFormat = "$direction $sym_name attr-dict `:` $type";
}

//===----------------------------------------------------------------------===//
// Mutation, as built
//===----------------------------------------------------------------------===//

def VariableRefOp : Abele_Op<"variable_ref", [Abele_AsBuiltOnly, Abele_UsesSymbol]> {
  let summary = "The storage of a variable. A program has at most one for each; a subgraph, none";
  let arguments = (ins FlatSymbolRefAttr:$variable);
  let results = (outs Abele_Tensor:$result);
  let assemblyFormat = "$variable attr-dict `:` type($result)";
}

def ViewOp : Abele_Op<"view", [Abele_AsBuiltOnly, SameOperandsAndResultElementType]> {
  let summary = "The storage of `source`, transposed by `permutation` or else reshaped";
  let arguments = (ins Abele_Tensor:$source, OptionalAttr<DenseI64ArrayAttr>:$permutation);
  let results = (outs Abele_Tensor:$result);
  let assemblyFormat = [{
    $source (`transposed` $permutation^)? attr-dict `:` type($source) `->` type($result)
  }];
  let hasVerifier = 1;
}

def SliceViewOp : Abele_Op<"slice_view", [Abele_AsBuiltOnly, SameOperandsAndResultElementType]> {
  let summary = "The storage of the part of `source` that `slice` would take";
  let arguments = (ins Abele_Tensor:$source, DenseI64ArrayAttr:$starts, DenseI64ArrayAttr:$steps);
  let results = (outs Abele_Tensor:$result);
  let assemblyFormat = "$source $starts `by` $steps attr-dict `:` type($source) `->` type($result)";
  let hasVerifier = 1;
}

def ConcatViewOp : Abele_Op<"concat_view", [Abele_AsBuiltOnly, SameOperandsAndResultElementType]> {
  let summary = "The storage of `sources`, side by side along `axis`. A write reaches them in order";
  let arguments = (ins Variadic<Abele_Tensor>:$sources, I64Attr:$axis);
  let results = (outs Abele_Tensor:$result);
  let assemblyFormat = "$sources attr-dict `:` functional-type($sources, $result)";
  let hasVerifier = 1;
}

def AssignOp : Abele_Op<"assign", [Abele_AsBuiltOnly, SameTypeOperands]> {
  let summary = "Reads all of `value`, then overwrites the storage of `target` with it";
  let arguments = (ins Abele_Tensor:$target, Abele_Tensor:$value);
  let assemblyFormat = "$target `=` $value attr-dict `:` type($target)";
}

//===----------------------------------------------------------------------===//
// Effects
//===----------------------------------------------------------------------===//

def ReadOp : Abele_Op<"read", [Pure, Abele_UsesSymbol]> {
  let summary = "The value that a variable had when the run began";
  let description = "As built, only constants are read this way. Subgraphs read only constants.";
  let arguments = (ins FlatSymbolRefAttr:$variable);
  let results = (outs Abele_Tensor:$result);
  let assemblyFormat = "$variable attr-dict `:` type($result)";
}

def WriteOp : Abele_Op<"write", [MemoryEffects<[MemWrite]>, Abele_UsesSymbol,
                                 HasParent<"GraphOp">]> {
  let summary = "The value that a variable has when the run ends. At most one for each, per program";
  let arguments = (ins FlatSymbolRefAttr:$variable, Abele_Tensor:$value);
  let assemblyFormat = "$variable `=` $value attr-dict `:` type($value)";
}

def HostLoadOp : Abele_Op<"host_load", [MemoryEffects<[MemRead, MemWrite]>, Abele_UsesSymbol]> {
  let summary = "Takes a stream's next element";
  let arguments = (ins FlatSymbolRefAttr:$stream);
  let results = (outs Abele_Tensor:$result);
  let assemblyFormat = "$stream attr-dict `:` type($result)";
}

def HostStoreOp : Abele_Op<"host_store", [MemoryEffects<[MemWrite]>, Abele_UsesSymbol]> {
  let summary = "Sends a stream's next element";
  let arguments = (ins FlatSymbolRefAttr:$stream, Abele_Tensor:$value);
  let assemblyFormat = "$stream `,` $value attr-dict `:` type($value)";
}

// A load counts as a write, so that two are never merged: the first result would be held between.
def RemoteLoadOp : Abele_Op<"remote_load", [MemoryEffects<[MemRead, MemWrite]>, Abele_UsesSymbol]> {
  let summary = "An entry of a remote variable. A stray `offset` is a fault, and is clamped";
  let arguments = (ins FlatSymbolRefAttr:$variable, 0DTensorOf<[I64, UI64]>:$offset);
  let results = (outs Abele_Tensor:$result);
  let assemblyFormat = "$variable `[` $offset `]` attr-dict `:` type($offset) `,` type($result)";
}

def RemoteStoreOp : Abele_Op<"remote_store", [MemoryEffects<[MemWrite]>, Abele_UsesSymbol]> {
  let summary = "Overwrites an entry of a remote variable. A stray `offset` is a fault, and does not";
  let arguments = (ins FlatSymbolRefAttr:$variable, 0DTensorOf<[I64, UI64]>:$offset,
                       Abele_Tensor:$value);
  let assemblyFormat = [{
    $variable `[` $offset `]` `=` $value attr-dict `:` type($offset) `,` type($value)
  }];
}

def CodeLoadOp : Abele_Op<"code_load", [MemoryEffects<[MemWrite]>]> {
  let summary = "Says that a graph's code starts to be needed, and so gives it a unit of its own";
  let description = "It changes no result. If nothing calls the graph, that may be gone already.";
  let arguments = (ins FlatSymbolRefAttr:$graph);
  let assemblyFormat = "$graph attr-dict";
}

def CodeReleaseOp : Abele_Op<"code_release", [MemoryEffects<[MemWrite]>]> {
  let summary = "Says that no call needs a graph's code before its next `code_load`";
  let arguments = (ins FlatSymbolRefAttr:$graph);
  let assemblyFormat = "$graph attr-dict";
}

def PrintOp : Abele_Op<"print", [MemoryEffects<[MemWrite]>]> {
  let summary = "Writes a title and the value to file descriptor 2";
  let description = "`style` is a serialised `format::PrintStyle`, which only the runtime reads.";
  let arguments = (ins Abele_Tensor:$value, StrAttr:$title, StrAttr:$style);
  let assemblyFormat = "$title $value attr-dict `:` type($value)";
}

def PrintGradientOp : Abele_Op<"print_gradient", [Pure, SameOperandsAndResultType]> {
  let summary = "The same value. Its gradient rule is a `print` of the gradient";
  let arguments = (ins Abele_Tensor:$input, StrAttr:$title, StrAttr:$style);
  let results = (outs Abele_Tensor:$result);
  let assemblyFormat = "$title $input attr-dict `:` type($result)";
}

def RequireOp : Abele_Op<"require", [MemoryEffects<[MemWrite]>]> {
  let summary = "Keeps a value, and so the checks that lead to it, from being dropped";
  let arguments = (ins Abele_Tensor:$value);
  let assemblyFormat = "$value attr-dict `:` type($value)";
}

def CustomCallOp : Abele_Op<"custom_call", [DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  let summary = "Runs a user's kernel, which only the runtime knows";
  let description = [{
    Each of the `settings` is an array of i64 or f64, or a string. Unless the op is `effectful`, its
    results depend on those and on the inputs alone, though it may fail.
  }];
  let arguments = (ins StrAttr:$kernel, Variadic<Abele_Tensor>:$inputs, DictionaryAttr:$settings,
                       UnitAttr:$effectful);
  let results = (outs Variadic<Abele_Tensor>:$results);
  let assemblyFormat = [{
    (`effectful` $effectful^)? $kernel `(` $inputs `)` $settings attr-dict
    `:` functional-type($inputs, $results)
  }];
  let hasVerifier = 1;
}

//===----------------------------------------------------------------------===//
// Control flow
//===----------------------------------------------------------------------===//

def CallOp : Abele_Op<"call", [DeclareOpInterfaceMethods<MemoryEffectsOpInterface>,
                               Abele_UsesSymbol]> {
  let summary = "Runs a graph once";
  let description = [{
    As built, each input is copied in. On return, the inputs listed in `by_reference` that the
    callee may write are copied back, in order. The results are new storage.

    In functional form there is no `by_reference`, and `pure` says that the callee has no effects.
  }];
  let arguments = (ins FlatSymbolRefAttr:$callee, Variadic<Abele_Tensor>:$inputs,
                       DefaultValuedOptionalAttr<DenseI64ArrayAttr, "{}">:$by_reference,
                       UnitAttr:$pure);
  let results = (outs Variadic<Abele_Tensor>:$results);
  let assemblyFormat = [{
    (`pure` $pure^)? $callee `(` $inputs `)` (`by_reference` $by_reference^)? attr-dict
    `:` functional-type($inputs, $results)
  }];
}

def ParallelCallOp : Abele_Op<"parallel_call", [Pure, Abele_UsesSymbol]> {
  let summary = "Runs a graph with no effects once for each of some `shares`, in any order or at once";
  let description = [{
    The results have a first axis that numbers the shares, which the callee's lack. So have the
    first `split` inputs. Each share gets the other inputs whole.
  }];
  let arguments = (ins FlatSymbolRefAttr:$callee, ConfinedAttr<I64Attr, [IntPositive]>:$shares,
                       Variadic<Abele_Tensor>:$inputs,
                       ConfinedAttr<I64Attr, [IntNonNegative]>:$split);
  let results = (outs Variadic<Abele_Tensor>:$results);
  let assemblyFormat = [{
    $shares $callee `(` $inputs `)` `split` $split attr-dict `:` functional-type($inputs, $results)
  }];
}

def RepeatOp : Abele_Op<"repeat", [Abele_AsBuiltOnly, Abele_UsesSymbol]> {
  let summary = "Runs a graph `count` times";
  let description = [{
    Output `carried[i]` of one trip is input i of the next, and that of the last trip is result i.
    With no trips, result i is input i. Other outputs are ignored.

    Each trip is a call, with the same `by_reference`. So other inputs are passed afresh, unless
    they are by reference; and for a carried input by reference, the caller's tensor ends up as the
    last trip left that input.
  }];
  let arguments = (ins FlatSymbolRefAttr:$callee, ConfinedAttr<I64Attr, [IntNonNegative]>:$count,
                       Variadic<Abele_Tensor>:$inputs, DenseI64ArrayAttr:$carried,
                       DefaultValuedOptionalAttr<DenseI64ArrayAttr, "{}">:$by_reference);
  let results = (outs Variadic<Abele_Tensor>:$results);
  let assemblyFormat = [{
    $count $callee `(` $inputs `)` `carried` $carried (`by_reference` $by_reference^)? attr-dict
    `:` functional-type($inputs, $results)
  }];
}

def WhileOp : Abele_Op<"while", [Abele_AsBuiltOnly, Abele_UsesSymbol]> {
  let summary = "A `repeat` that goes on while its first input, a bool of rank 0, is true";
  let description = "That input is carried like the others, so the callee computes it anew.";
  let arguments = (ins FlatSymbolRefAttr:$callee, Variadic<Abele_Tensor>:$inputs,
                       DenseI64ArrayAttr:$carried,
                       DefaultValuedOptionalAttr<DenseI64ArrayAttr, "{}">:$by_reference);
  let results = (outs Variadic<Abele_Tensor>:$results);
  let assemblyFormat = [{
    $callee `(` $inputs `)` `carried` $carried (`by_reference` $by_reference^)? attr-dict
    `:` functional-type($inputs, $results)
  }];
}

def ConditionalOp : Abele_Op<"conditional", [Abele_AsBuiltOnly, Abele_UsesSymbol,
                                             AttrSizedOperandSegments]> {
  let summary = "Calls one of two graphs, as `condition`, which has one element, says";
  let description = [{
    Result i is output `then_outputs[i]` of the one, or `else_outputs[i]` of the other. Each list of
    by-reference inputs counts that branch's own inputs.
  }];
  let arguments = (ins Abele_BoolTensor:$condition, FlatSymbolRefAttr:$then_callee,
                       FlatSymbolRefAttr:$else_callee, Variadic<Abele_Tensor>:$then_inputs,
                       Variadic<Abele_Tensor>:$else_inputs, DenseI64ArrayAttr:$then_outputs,
                       DenseI64ArrayAttr:$else_outputs, DenseI64ArrayAttr:$then_by_reference,
                       DenseI64ArrayAttr:$else_by_reference);
  let results = (outs Variadic<Abele_Tensor>:$results);
  let assemblyFormat = [{
    $condition `then` $then_callee `(` $then_inputs `)` `else` $else_callee `(` $else_inputs `)`
    attr-dict `:` functional-type(operands, results)
  }];
}

def IfOp : Abele_Op<"if", [RecursiveMemoryEffects, RecursivelySpeculatable, SingleBlock,
                           NoRegionArguments]> {
  let summary = "The functional form of `conditional`. The regions use outer values directly";
  let arguments = (ins Abele_BoolTensor:$condition);
  let results = (outs Variadic<Abele_Tensor>:$results);
  let regions = (region SizedRegion<1>:$then_region, SizedRegion<1>:$else_region);
  let assemblyFormat = [{
    $condition attr-dict `:` functional-type(operands, results) $then_region `else` $else_region
  }];
  let hasRegionVerifier = 1;
}

def LoopOp : Abele_Op<"loop", [RecursiveMemoryEffects, RecursivelySpeculatable, SingleBlock]> {
  let summary = "The functional form of `repeat` and `while`";
  let description = [{
    The body's arguments start as `initial` and then become what it yields. The results are their
    last values. The body uses loop invariants directly. A `guarded` loop has no limit but its first
    value, a bool of rank 0: it runs while that is true, and `count` means nothing.
  }];
  let arguments = (ins ConfinedAttr<I64Attr, [IntNonNegative]>:$count,
                       Variadic<Abele_Tensor>:$initial, UnitAttr:$guarded);
  let results = (outs Variadic<Abele_Tensor>:$results);
  let regions = (region SizedRegion<1>:$region);
  let skipDefaultBuilders = 1;
  let builders = [OpBuilder<(ins "int64_t":$count, "::mlir::ValueRange":$initial)>];  // no `yield`
  let assemblyFormat = [{
    $count `(` $initial `)` attr-dict `:` functional-type($initial, $results) $region
  }];
  let extraClassDeclaration = "YieldOp getYield();";
  let hasRegionVerifier = 1;
}

def YieldOp : Abele_Op<"yield", [Pure, Terminator, ParentOneOf<["LoopOp", "IfOp", "FusionOp"]>]> {
  let summary = "The results of a region";
  let arguments = (ins Variadic<Abele_Tensor>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

#endif
