#ifndef ABELE_OPS_KERNEL
#define ABELE_OPS_KERNEL

include "ir/dialect.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def FusionOp : Abele_Op<"fusion", [Pure, IsolatedFromAbove, SingleBlock]> {
  let summary = "Ops that become one kernel";
  let description = [{
    The body's arguments are the inputs, and it yields the results. Only those are ever in memory.
    `refusals` says why producers of its inputs were not fused in.
  }];
  let arguments = (ins Abele_KernelKind:$kind, Variadic<Abele_Tensor>:$inputs,
                       OptionalAttr<StrArrayAttr>:$refusals);
  let results = (outs Variadic<Abele_Tensor>:$results);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    $kind `(` $inputs `)` attr-dict `:` functional-type($inputs, $results) $region
  }];
  let extraClassDeclaration = "YieldOp getYield();";
  let hasRegionVerifier = 1;
}

def PartialReduceOp : Abele_Op<"partial_reduce", [Pure, InferTypeOpAdaptor]> {
  let summary = "Reduces each block of `rows` along the first axis, so that tasks can share a sum";
  let description = "[n, ...] becomes [ceil(n / rows), ...]. The last block may be short.";
  let arguments = (ins Abele_Reduction:$kind, Abele_NumericTensor:$input,
                       ConfinedAttr<I64Attr, [IntPositive]>:$rows);
  let results = (outs Abele_NumericTensor:$result);
  let assemblyFormat = "$kind $input `by` $rows attr-dict `:` type($input) `->` type($result)";
}

#endif
