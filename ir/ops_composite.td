#ifndef ABELE_OPS_COMPOSITE
#define ABELE_OPS_COMPOSITE

include "ir/dialect.td"
include "ir/interfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

// Their definitions are in decompose.cpp and attention_ops.cpp.
class Abele_CompositeOp<string mnemonic, list<Trait> traits = []>
    : Abele_Op<mnemonic, traits # [Pure, DeclareOpInterfaceMethods<CompositeOpInterface>]>;

class Abele_SameTypeCompositeOp<string mnemonic, string doc>
    : Abele_CompositeOp<mnemonic, [SameOperandsAndResultType]> {
  let summary = doc;
  let results = (outs Abele_FloatTensor:$result);
  let assemblyFormat = "operands attr-dict `:` type($result)";
}

def GeluOp : Abele_SameTypeCompositeOp<"gelu", "GELU in its tanh form"> {
  let arguments = (ins Abele_FloatTensor:$input);
}

def GeluGradOp : Abele_SameTypeCompositeOp<"gelu_grad", "`grad` times the slope of GELU"> {
  let arguments = (ins Abele_FloatTensor:$input, Abele_FloatTensor:$grad);
}

def GeluErfOp : Abele_SameTypeCompositeOp<"gelu_erf", "GELU in its exact form"> {
  let arguments = (ins Abele_FloatTensor:$input);
}

def GeluErfGradOp : Abele_SameTypeCompositeOp<"gelu_erf_grad", "`grad` times the slope of that"> {
  let arguments = (ins Abele_FloatTensor:$input, Abele_FloatTensor:$grad);
}

let hasVerifier = 1 in {
def SoftmaxOp : Abele_SameTypeCompositeOp<"softmax", "e^x, scaled to sum to 1 along an axis"> {
  let arguments = (ins Abele_FloatTensor:$input, I64Attr:$axis);
}

def SoftmaxGradOp
    : Abele_SameTypeCompositeOp<"softmax_grad", "The gradient of `softmax`, from its result"> {
  let arguments = (ins Abele_FloatTensor:$output, Abele_FloatTensor:$grad, I64Attr:$axis);
}

def LogSoftmaxOp : Abele_SameTypeCompositeOp<"log_softmax", "The logarithm of `softmax`"> {
  let arguments = (ins Abele_FloatTensor:$input, I64Attr:$axis);
}

def LogSoftmaxGradOp : Abele_SameTypeCompositeOp<
    "log_softmax_grad", "The gradient of `log_softmax`, from its result"> {
  let arguments = (ins Abele_FloatTensor:$output, Abele_FloatTensor:$grad, I64Attr:$axis);
}
}

def CrossEntropyOp : Abele_CompositeOp<"cross_entropy", [InferTypeOpAdaptor]> {
  let summary = "The loss of each row of logits against its label";
  let description = [{
    Classes lie along the last axis, and the labels must be in range. `smoothing` of the target is
    spread over all classes. The statistics of each row are its greatest logit, `peak`, and `total`,
    the sum of e^(logit - peak). They serve `cross_entropy_grad`. To autodiff, `peak` is a constant.
  }];
  let arguments = (ins Abele_FloatTensor:$logits, Abele_IntTensor:$labels, F64Attr:$smoothing);
  let results = (outs Abele_FloatTensor:$loss, Abele_FloatTensor:$peak, Abele_FloatTensor:$total);
  let assemblyFormat = "operands attr-dict `:` type($logits) `,` type($labels)";
}

def CrossEntropyGradOp : Abele_CompositeOp<"cross_entropy_grad", [
    AllTypesMatch<["logits", "result"]>, AllTypesMatch<["grad", "peak", "total"]>,
    AllShapesMatch<["labels", "grad"]>]> {
  let summary = "The gradient of `cross_entropy` for its logits";
  let arguments = (ins Abele_FloatTensor:$logits, Abele_IntTensor:$labels, Abele_FloatTensor:$peak,
                       Abele_FloatTensor:$total, Abele_FloatTensor:$grad, F64Attr:$smoothing);
  let results = (outs Abele_FloatTensor:$result);
  let assemblyFormat = "operands attr-dict `:` type($logits) `,` type($labels) `,` type($grad)";
  let hasVerifier = 1;
}

class Abele_AttentionOp<string mnemonic, dag more_operands, string their_format>
    : Abele_CompositeOp<mnemonic, [AttrSizedOperandSegments, InferTypeOpAdaptor]> {
  let arguments = !con((ins Abele_WideTensor:$q, Abele_WideTensor:$k, Abele_WideTensor:$v),
                       more_operands,
                       (ins Optional<Abele_WideTensor>:$bias, Optional<Abele_BoolTensor>:$mask,
                            F64Attr:$scale, UnitAttr:$causal));
  let assemblyFormat = "$q `,` $k `,` $v" # their_format # [{
    (`bias` $bias^)? (`mask` $mask^)? `scale` $scale (`causal` $causal^)? attr-dict
    `:` type(operands)
  }];
  let extraClassDeclaration = "Attention describe();";
}

def AttentionOp : Abele_AttentionOp<"attention", (ins), ""> {
  let summary = "softmax(q k^T * scale + bias) v, for each head";
  let description = [{
    `q`, `k`, `v` and `output` are [batch, length, heads, size]. Neighbouring heads of `q` may share
    one of `k` and `v`. Each axis of `bias` and `mask` is that of [batch, heads, queries, keys], or
    1. A score is minus infinity where `mask` is false or, if `causal`, where the key comes after the
    query, with the last of each level. A query with no other score gives zeros.

    The statistics of each query, [batch, heads, queries], are its greatest score, `peak`, and
    `total`, the sum of e^(score - peak). To autodiff they are constants.
  }];
  let results = (outs Abele_WideTensor:$output, Abele_WideTensor:$peak, Abele_WideTensor:$total);
}

def AttentionGradOp : Abele_AttentionOp<"attention_grad", (ins
    Abele_WideTensor:$output, Abele_WideTensor:$peak, Abele_WideTensor:$total,
    Abele_WideTensor:$grad), "`,` $output `,` $peak `,` $total `,` $grad"> {
  let summary = "The gradients of `attention`";
  let description = [{
    `of_scores` is [batch, heads, queries, keys], but summed over the queries unless there is a bias
    for each. The statistics serve only a kernel whose scores have the bits of those that gave them,
    so the definition computes its own.
  }];
  let results = (outs Abele_WideTensor:$of_q, Abele_WideTensor:$of_k, Abele_WideTensor:$of_v,
                      Abele_WideTensor:$of_scores);
}

#endif
