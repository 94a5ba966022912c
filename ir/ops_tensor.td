#ifndef ABELE_OPS_TENSOR
#define ABELE_OPS_TENSOR

include "ir/dialect.td"
include "ir/interfaces.td"
include "mlir/IR/BuiltinAttributeInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def ConstantOp : Abele_Op<"constant", [Pure, ConstantLike]> {
  let summary = "A tensor filled with one number";
  let description = "Other constants are variables marked `constant`, so no data enters the IR.";
  let arguments = (ins TypedAttrInterface:$value);
  let results = (outs Abele_Tensor:$result);
  let hasCustomAssemblyFormat = 1;
  let hasFolder = 1;
  let hasVerifier = 1;
}

def IotaOp : Abele_Op<"iota", [Pure]> {
  let summary = "Each element's index along an axis";
  let arguments = (ins I64Attr:$axis);
  let results = (outs Abele_IntTensor:$result);
  let assemblyFormat = "$axis attr-dict `:` type($result)";
  let hasVerifier = 1;
}

class Abele_RearrangeOp<string mnemonic, list<Trait> traits = []>
    : Abele_Op<mnemonic, traits # [Pure, SameOperandsAndResultElementType,
                                   DeclareOpInterfaceMethods<RearrangeOpInterface>]> {
  let results = (outs Abele_Tensor:$result);
}

def ReshapeOp : Abele_RearrangeOp<"reshape"> {
  let summary = "The same elements, in row-major order, in another shape";
  let arguments = (ins Abele_Tensor:$input);
  let assemblyFormat = "$input attr-dict `:` type($input) `->` type($result)";
  let hasVerifier = 1;
}

def TransposeOp : Abele_RearrangeOp<"transpose", [InferTypeOpAdaptor]> {
  let summary = "Axis i of the result is axis `permutation[i]` of the input";
  let arguments = (ins Abele_Tensor:$input, DenseI64ArrayAttr:$permutation);
  let assemblyFormat = "$input $permutation attr-dict `:` type($input) `->` type($result)";
}

def BroadcastOp : Abele_RearrangeOp<"broadcast"> {
  let summary = "Repeats the input along new axes";
  let description = "Axis i of the input is axis `axes[i]` of the result. `axes` must rise.";
  let arguments = (ins Abele_Tensor:$input, DenseI64ArrayAttr:$axes);
  let assemblyFormat = "$input $axes attr-dict `:` type($input) `->` type($result)";
  let hasVerifier = 1;
}

def SliceOp : Abele_RearrangeOp<"slice"> {
  let summary = "Index i along an axis is index `start + i * step` of the input";
  let description = "There is a start and a step for each axis. A step may be negative, but not 0.";
  let arguments = (ins Abele_Tensor:$input, DenseI64ArrayAttr:$starts, DenseI64ArrayAttr:$steps);
  let assemblyFormat = "$input $starts `by` $steps attr-dict `:` type($input) `->` type($result)";
  let hasVerifier = 1;
}

def ReduceOp : Abele_Op<"reduce", [Pure, InferTypeOpAdaptor]> {
  let summary = "Combines the elements along `axes`, which must rise, and drops those axes";
  let description = "The terms may be combined in any order. NaN survives `max` and `min`.";
  let arguments = (ins Abele_Reduction:$kind, Abele_NumericTensor:$input, DenseI64ArrayAttr:$axes);
  let results = (outs Abele_NumericTensor:$result);
  let assemblyFormat = "$kind $input $axes attr-dict `:` type($input) `->` type($result)";
}

def DotOp : Abele_Op<"dot", [Pure, InferTypeOpAdaptor]> {
  let summary = "[..., m, k] times [..., k, n], with equal leading axes";
  let description = "A transposed operand has its last two axes the other way round.";
  let arguments = (ins Abele_NumericTensor:$lhs, Abele_NumericTensor:$rhs,
                       UnitAttr:$transpose_lhs, UnitAttr:$transpose_rhs);
  let results = (outs Abele_NumericTensor:$result);
  let assemblyFormat = [{
    $lhs (`transposed` $transpose_lhs^)? `,` $rhs (`transposed` $transpose_rhs^)? attr-dict
    `:` type($lhs) `,` type($rhs) `->` type($result)
  }];
  let extraClassDeclaration = "DotSizes getSizes();";
}

#endif
