#ifndef ABELE_DIALECT
#define ABELE_DIALECT

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"

def Abele_Dialect : Dialect {
  let name = "abele";
  let cppNamespace = "::abele::ir";
  let summary = "Whole tensor programs, from the frontend down to planned kernels";
  let description = [{
    A module has one of two forms.

    *As built*, each value names a piece of storage. `variable_ref` and `view` name storage that
    exists already, every other op makes its results anew, and `assign` overwrites. The program
    means the order of its ops, so this form is never folded or reordered.

    In *functional* form, marked by the module attribute `abele.functional`, values never change.
    The remaining effects, such as transfers and collectives, keep their order. All passes work on
    this form.
  }];
  let hasConstantMaterializer = 1;
  let hasOperationAttrVerify = 1;
  let useDefaultAttributePrinterParser = 1;
}

class Abele_Op<string mnemonic, list<Trait> traits = []> : Op<Abele_Dialect, mnemonic, traits>;

// Signless integers are signed, and i1 is bool.
def Abele_Integer : AnyTypeOf<[I8, I16, I32, I64, UI8, UI16, UI32, UI64]>;
def Abele_Float : AnyTypeOf<[F8E4M3FNUZ, F8E5M2FNUZ, F8E4M3FN, F8E5M2, F16, BF16, F32, F64]>;
def Abele_Tensor : StaticShapeTensorOf<[I1, Abele_Integer, Abele_Float]>;
def Abele_BoolTensor : StaticShapeTensorOf<[I1]>;
def Abele_IntTensor : StaticShapeTensorOf<[Abele_Integer]>;
def Abele_FloatTensor : StaticShapeTensorOf<[Abele_Float]>;
def Abele_WideTensor : StaticShapeTensorOf<[F32, F64]>;
def Abele_NumericTensor : StaticShapeTensorOf<[Abele_Integer, Abele_Float]>;

class Abele_Enum<string name, string summary, list<string> cases>
    : I32EnumAttr<name, summary,
                  !foreach(i, !range(cases), I32EnumAttrCase<cases[i], i>)> {
  let cppNamespace = "::abele::ir";
}

def Abele_Comparison : Abele_Enum<"Comparison", "a relation", ["eq", "ne", "lt", "le", "gt", "ge"]>;
def Abele_Reduction : Abele_Enum<"Reduction", "how terms combine", ["sum", "max", "min", "prod"]>;
def Abele_Direction : Abele_Enum<"Direction", "which way a stream flows", ["h2d", "d2h"]>;
def Abele_KernelKind
    : Abele_Enum<"KernelKind", "how a kernel walks its indices",
                 ["map", "row", "contraction", "indexed", "attention", "convolution"]>;
def Abele_ConvolutionKind : Abele_Enum<"ConvolutionKind", "which of three tensors is computed",
                                       ["forward", "input_grad", "weight_grad"]>;

def Abele_CollectiveKind
    : Abele_Enum<"CollectiveKind", "what replicas do together",
                 ["all_reduce", "reduce_scatter", "all_gather", "all_to_all", "permute", "barrier"]>;

def Abele_Area : Abele_Enum<"Area", "where a buffer lies", ["frame", "slot", "variable"]>;

def Abele_BufferAttr : AttrDef<Abele_Dialect, "Buffer"> {
  let mnemonic = "buffer";
  let summary = "The memory that the planner gave to a value";
  let description = [{
    `position` is a byte offset in the graph's frame, the number of one of its slots, or the
    position of a variable among the module's variables.
  }];
  let parameters = (ins EnumParameter<Abele_Area>:$area, "int64_t":$position);
  let assemblyFormat = "`<` $area $position `>`";
}

#endif
