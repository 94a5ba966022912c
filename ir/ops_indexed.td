#ifndef ABELE_OPS_INDEXED
#define ABELE_OPS_INDEXED

include "ir/dialect.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

// Indices must be in range: see `check_index`. Padding, concatenation, pooling and dynamic slices
// are all composed from these ops, whose index operands cost nothing when they are broadcast.
let hasVerifier = 1 in {

def InsertOp : Abele_Op<"insert", [Pure, AllTypesMatch<["destination", "result"]>,
                                   SameOperandsAndResultElementType]> {
  let summary = "`destination`, with `update` in place of what the same `slice` would take";
  let arguments = (ins Abele_Tensor:$destination, Abele_Tensor:$update, DenseI64ArrayAttr:$starts,
                       DenseI64ArrayAttr:$steps);
  let results = (outs Abele_Tensor:$result);
  let assemblyFormat = [{
    $update `into` $destination $starts `by` $steps attr-dict `:` type($update) `->` type($result)
  }];
}

def GatherOp : Abele_Op<"gather", [Pure, AllElementTypesMatch<["table", "result"]>,
                                   AllShapesMatch<["indices", "result"]>]> {
  let summary = "result[a, j, b] = table[a, indices[a, j, b], b], where j lies along `axis`";
  let arguments = (ins Abele_Tensor:$table, Abele_IntTensor:$indices, I64Attr:$axis);
  let results = (outs Abele_Tensor:$result);
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results)";
}

def ScatterOp : Abele_Op<"scatter", [Pure, AllTypesMatch<["destination", "result"]>,
                                     AllElementTypesMatch<["destination", "updates"]>,
                                     AllShapesMatch<["indices", "updates"]>]> {
  let summary = "`destination`, with updates[a, j, b] sent to [a, indices[a, j, b], b]";
  let description = [{
    Updates are applied in the order of j, which lies along `axis`. Each is combined with what is
    there by `kind`, or without one replaces it. Narrow floats are summed in float32.
  }];
  let arguments = (ins Abele_Tensor:$destination, Abele_IntTensor:$indices, Abele_Tensor:$updates,
                       I64Attr:$axis, OptionalAttr<Abele_Reduction>:$kind);
  let results = (outs Abele_Tensor:$result);
  let assemblyFormat = "($kind^)? operands attr-dict `:` functional-type(operands, results)";
}

def CumulateOp : Abele_Op<"cumulate", [Pure, SameOperandsAndResultType]> {
  let summary = "Each element combined by `kind` with all those before it along `axis`";
  let arguments = (ins Abele_Reduction:$kind, Abele_NumericTensor:$input, I64Attr:$axis);
  let results = (outs Abele_NumericTensor:$result);
  let assemblyFormat = "$kind $input attr-dict `:` type($result)";
}

def ArgsortOp : Abele_Op<"argsort", [Pure, SameOperandsAndResultShape]> {
  let summary = "The indices that sort the input along `axis`";
  let description = "Equal elements keep their order. NaN is the greatest value, and -0 equals 0.";
  let arguments = (ins Abele_NumericTensor:$input, I64Attr:$axis, UnitAttr:$descending);
  let results = (outs StaticShapeTensorOf<[I32]>:$result);
  let assemblyFormat = "$input attr-dict `:` type($input) `->` type($result)";
}

def ConvolutionOp : Abele_Op<"convolution", [Pure, SameOperandsAndResultElementType]> {
  let summary = "A convolution, or its gradient for the input or for the weights";
  let description = [{
    A convolution relates an input x, [n, c, ...], weights w, [f, c / groups, ...], and an output y,
    [n, f, ...], over one to three spatial axes:

        y[n, f, o] = sum over c and k of x[n, c, o * stride + k * dilation - pad_low] * w[f, c, k]

    where x is 0 outside its bounds. The sizes of y decide the padding at the high end, and padding
    may be negative. `forward` takes (x, w) and gives y. `input_grad` takes (y, w) and gives x, which
    makes it the transposed convolution too. `weight_grad` takes (x, y) and gives w.
  }];
  let arguments = (ins Abele_ConvolutionKind:$kind, Abele_NumericTensor:$lhs,
                       Abele_NumericTensor:$rhs, DenseI64ArrayAttr:$strides,
                       DenseI64ArrayAttr:$dilations, DenseI64ArrayAttr:$pad_low,
                       ConfinedAttr<I64Attr, [IntPositive]>:$groups);
  let results = (outs Abele_NumericTensor:$result);
  let assemblyFormat = "$kind operands attr-dict `:` functional-type(operands, results)";
  let extraClassDeclaration = [{
    ::mlir::Value getX() { return getKind() == ConvolutionKind::input_grad ? getResult() : getLhs(); }
    ::mlir::Value getW() { return getKind() == ConvolutionKind::weight_grad ? getResult() : getRhs(); }
    ::mlir::Value getY() {
      if (getKind() == ConvolutionKind::forward) return getResult();
      return getKind() == ConvolutionKind::input_grad ? getLhs() : getRhs();
    }
  }];
}

}

#endif
