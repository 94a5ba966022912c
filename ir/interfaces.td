#ifndef ABELE_INTERFACES
#define ABELE_INTERFACES

include "mlir/IR/OpBase.td"

class Abele_Interface<string name> : OpInterface<name> {
  let cppNamespace = "::abele::ir";
}

def ElementwiseOpInterface : Abele_Interface<"ElementwiseOpInterface"> {
  let description = "Each element of the result depends on the operands' elements at its index.";
  let methods = [
    InterfaceMethod<"Roughly the number of vector instructions that it takes.", "int", "getCost">,
  ];
}

def RearrangeOpInterface : Abele_Interface<"RearrangeOpInterface"> {
  let description = [{
    Each element of the result is an element of the only operand, so a kernel can read through the
    op by index arithmetic alone.
  }];
  let methods = [
    InterfaceMethod<[{
      Given where each point of an index space falls in the result, says where it falls in the
      operand, if an Access can express that.
    }], "std::optional<::abele::ir::Access>", "sourceAccess",
    (ins "const ::abele::ir::Access&":$access)>,
  ];
}

def CompositeOpInterface : Abele_Interface<"CompositeOpInterface"> {
  let description = [{
    Stays whole until fusion, for the sake of a better gradient or kernel, and is defined by
    primitive ops.
  }];
  let methods = [
    InterfaceMethod<"Builds the definition from primitives, and returns its results.",
      "::llvm::SmallVector<::mlir::Value>", "decompose", (ins "::abele::ir::Builder&":$b)>,
  ];
}

#endif
