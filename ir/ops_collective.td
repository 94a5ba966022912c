#ifndef ABELE_OPS_COLLECTIVE
#define ABELE_OPS_COLLECTIVE

include "ir/ops_composite.td"

def CollectiveOp : Abele_Op<"collective", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "What the replicas of each group do together";
  let description = [{
    `groups` has the group of each replica. The n members of a group rank by their replica index,
    and terms combine in that order. On member k:

    - `all_reduce` gives the `reduction` of each input over the members. It alone takes several.
    - `reduce_scatter` takes [n, ...], and gives row k of that reduction.
    - `all_gather` gives [n, ...], where row m is the input of member m.
    - `all_to_all` takes and gives [n, ...]. Row m of the result is row k of member m.
    - `permute` has `routes`, a source and a target for each. It gives the sum of the inputs that
      are routed to k, and so zeros if there are none.
    - `barrier` takes and gives nothing.

    It is an effect, since other replicas wait for it even if its results are unused.
  }];
  let arguments = (ins Abele_CollectiveKind:$kind, Variadic<Abele_Tensor>:$inputs,
                       DenseI64ArrayAttr:$groups, OptionalAttr<Abele_Reduction>:$reduction,
                       OptionalAttr<DenseI64ArrayAttr>:$routes);
  let results = (outs Variadic<Abele_Tensor>:$results);
  let assemblyFormat = [{
    $kind ($reduction^)? `(` $inputs `)` `over` $groups (`routes` $routes^)? attr-dict
    `:` functional-type($inputs, $results)
  }];
  let extraClassDeclaration = [{
    int64_t getGroupSize();
    /// Whether some element of a result is computed from several, and not only moved.
    bool combines();
  }];
  let hasVerifier = 1;
}

def OwnRowOp : Abele_CompositeOp<"own_row", [AllElementTypesMatch<["input", "result"]>]> {
  let summary = "Row `member` of [n, ...], where that is this replica's rank in its group";
  let description = "The members are taken to hold the same input, so the gradient is `all_gather`.";
  let arguments = (ins Abele_Tensor:$input, Abele_IntTensor:$member, DenseI64ArrayAttr:$groups);
  let results = (outs Abele_Tensor:$result);
  let assemblyFormat = "operands `over` $groups attr-dict `:` functional-type(operands, results)";
  let hasVerifier = 1;
}

def SurrogateOp : Abele_CompositeOp<"surrogate", [SameOperandsAndResultType]> {
  let summary = "`value`, whose gradient goes to `stand_in` instead";
  let arguments = (ins Abele_Tensor:$value, Abele_Tensor:$stand_in);
  let results = (outs Abele_Tensor:$result);
  let assemblyFormat = "operands attr-dict `:` type($result)";
}

#endif
