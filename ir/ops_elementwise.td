#ifndef ABELE_OPS_ELEMENTWISE
#define ABELE_OPS_ELEMENTWISE

include "ir/dialect.td"
include "ir/interfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

// Operands have the shape of the result: broadcasting is an op of its own. Integers wrap. On a float
// narrower than 32 bits, an op computes in float32 and rounds once.
class Abele_ElementwiseOp<string mnemonic, int cost, list<Trait> traits = []>
    : Abele_Op<mnemonic, traits # [Pure, SameOperandsAndResultShape, ElementwiseOpInterface]> {
  let extraClassDeclaration = "static int getCost() { return " # cost # "; }";
}

class Abele_UnaryOp<string mnemonic, int cost, Type type, string doc>
    : Abele_ElementwiseOp<mnemonic, cost, [SameOperandsAndResultType]> {
  let summary = doc;
  let arguments = (ins type:$input);
  let results = (outs type:$result);
  let assemblyFormat = "$input attr-dict `:` type($result)";
}

class Abele_BinaryOp<string mnemonic, int cost, Type type, string doc>
    : Abele_ElementwiseOp<mnemonic, cost, [SameOperandsAndResultType]> {
  let summary = doc;
  let arguments = (ins type:$lhs, type:$rhs);
  let results = (outs type:$result);
  let assemblyFormat = "$lhs `,` $rhs attr-dict `:` type($result)";
}

def CopyOp : Abele_UnaryOp<"copy", 0, Abele_Tensor, "The same value in storage of its own">;
def DetachOp : Abele_UnaryOp<"detach", 0, Abele_Tensor, "The same value, with no gradient">;
def NegOp : Abele_UnaryOp<"neg", 1, Abele_NumericTensor, "-x">;
def AbsOp : Abele_UnaryOp<"abs", 1, Abele_NumericTensor, "|x|">;
def NotOp : Abele_UnaryOp<"not", 1, Abele_BoolTensor, "Logical negation">;
def SqrtOp : Abele_UnaryOp<"sqrt", 12, Abele_FloatTensor, "The square root">;
def ExpOp : Abele_UnaryOp<"exp", 20, Abele_FloatTensor, "e^x">;
def Expm1Op : Abele_UnaryOp<"expm1", 24, Abele_FloatTensor, "e^x - 1, accurate near 0">;
def LogOp : Abele_UnaryOp<"log", 32, Abele_FloatTensor, "The natural logarithm">;
def TanhOp : Abele_UnaryOp<"tanh", 32, Abele_FloatTensor, "The hyperbolic tangent">;
def SigmoidOp : Abele_UnaryOp<"sigmoid", 32, Abele_FloatTensor, "1 / (1 + e^-x)">;

def Log1pOp : Abele_UnaryOp<"log1p", 40, Abele_FloatTensor, "log(1 + x), accurate near 0">;
def Log2Op : Abele_UnaryOp<"log2", 34, Abele_FloatTensor, "The binary logarithm">;
def ErfOp : Abele_UnaryOp<"erf", 40, Abele_FloatTensor, "The error function">;
def SinOp : Abele_UnaryOp<"sin", 48, Abele_FloatTensor, "The sine">;
def CosOp : Abele_UnaryOp<"cos", 48, Abele_FloatTensor, "The cosine">;
def FloorOp : Abele_UnaryOp<"floor", 1, Abele_FloatTensor, "Rounds down">;
def RoundOp : Abele_UnaryOp<"round", 1, Abele_FloatTensor, "Rounds to nearest, ties to even">;

def AddOp : Abele_BinaryOp<"add", 1, Abele_NumericTensor, "The sum">;
def SubOp : Abele_BinaryOp<"sub", 1, Abele_NumericTensor, "The difference">;
def MulOp : Abele_BinaryOp<"mul", 1, Abele_NumericTensor, "The product">;
def DivOp : Abele_BinaryOp<"div", 8, Abele_NumericTensor,
                           "The quotient. Integers truncate, and give 0 for a divisor of 0">;
def MaxOp : Abele_BinaryOp<"max", 3, Abele_NumericTensor, "The greater, with -0 below 0, or NaN">;
def MinOp : Abele_BinaryOp<"min", 3, Abele_NumericTensor, "The lesser, with -0 below 0, or NaN">;
def RemOp : Abele_BinaryOp<"rem", 24, Abele_NumericTensor,
                           "The exact remainder, signed as the dividend. Integers give 0 for 0">;
def PowOp : Abele_BinaryOp<"pow", 96, Abele_FloatTensor, "The power, with C's special values">;
def XorOp : Abele_BinaryOp<"xor", 1, Abele_IntTensor, "Bitwise exclusive or">;
def ShlOp : Abele_BinaryOp<"shl", 1, Abele_IntTensor, "Shifts left, by the count modulo the width">;
def ShrOp : Abele_BinaryOp<"shr", 1, Abele_IntTensor, "Shifts right likewise, filling with zeros">;
def AndOp : Abele_BinaryOp<"and", 1, Abele_BoolTensor, "Logical and">;
def OrOp : Abele_BinaryOp<"or", 1, Abele_BoolTensor, "Logical or">;

def CompareOp : Abele_ElementwiseOp<"compare", 1, [
    AllTypesMatch<["lhs", "rhs"]>,
    TypesMatchWith<"the result is bool", "lhs", "result", "::abele::ir::bool_like($_self)">]> {
  let summary = "Whether a relation holds. Only `ne` holds for NaN";
  let arguments = (ins Abele_Comparison:$relation, Abele_Tensor:$lhs, Abele_Tensor:$rhs);
  let results = (outs Abele_BoolTensor:$result);
  let assemblyFormat = "$relation $lhs `,` $rhs attr-dict `:` type($lhs)";
}

def SelectOp : Abele_ElementwiseOp<"select", 1, [
    AllTypesMatch<["on_true", "on_false", "result"]>,
    TypesMatchWith<"the condition is bool", "result", "condition",
                   "::abele::ir::bool_like($_self)">]> {
  let summary = "One of two values";
  let arguments = (ins Abele_BoolTensor:$condition, Abele_Tensor:$on_true, Abele_Tensor:$on_false);
  let results = (outs Abele_Tensor:$result);
  let assemblyFormat = "$condition `,` $on_true `,` $on_false attr-dict `:` type($result)";
}

def ConvertOp : Abele_ElementwiseOp<"convert", 1> {
  let summary = "The value in another element type";
  let description = [{
    To bool, it is `x != 0`. From float to integer it truncates and saturates, and NaN gives 0.
    Between integers it wraps. To a float it rounds once, to nearest even; an overflow gives
    infinity or, in a type that has none, NaN.
  }];
  let arguments = (ins Abele_Tensor:$input);
  let results = (outs Abele_Tensor:$result);
  let assemblyFormat = "$input attr-dict `:` type($input) `->` type($result)";
}

def CheckIndexOp : Abele_ElementwiseOp<"check_index", 4, [SameOperandsAndResultType]> {
  let summary = "An index clamped to a range";
  let description = [{
    An index outside the range is recorded as the run's fault, unless it has one already, and the
    step goes on. The op is pure, so a check on an unused result is dropped. `subject` begins the
    message, as in "cross_entropy: label". The range begins at `lowest`, and ends below `bound`.
  }];
  let arguments = (ins Abele_IntTensor:$input, ConfinedAttr<I64Attr, [IntPositive]>:$bound,
                       StrAttr:$subject, DefaultValuedOptionalAttr<I64Attr, "0">:$lowest);
  let results = (outs Abele_IntTensor:$result);
  let assemblyFormat = "$subject $input `below` $bound attr-dict `:` type($result)";
}

#endif
