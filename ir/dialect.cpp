#include "ir/ops.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"
#include "mlir/IR/DialectImplementation.h"

// clang-format off
#include "ir/dialect.cpp.inc"
#include "ir/enums.cpp.inc"
#include "ir/interfaces.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "ir/attributes.cpp.inc"
#define GET_OP_CLASSES
#include "ir/ops.cpp.inc"
// clang-format on

namespace abele::ir {
namespace {

mlir::LogicalResult verify_functional(mlir::Operation* op) {
  if (op->hasTrait<AsBuiltOnly>()) return op->emitOpError("is not allowed in functional form");
  if (auto call = mlir::dyn_cast<CallOp>(op); call && !call.getByReference().empty()) {
    return call.emitOpError("cannot pass by reference in functional form");
  }
  return mlir::success();
}

}  // namespace

void AbeleDialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "ir/attributes.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "ir/ops.cpp.inc"
      >();
}

mlir::Operation* AbeleDialect::materializeConstant(mlir::OpBuilder& builder, mlir::Attribute value,
                                                   mlir::Type type, mlir::Location loc) {
  auto number = mlir::dyn_cast<mlir::TypedAttr>(value);
  auto tensor = mlir::dyn_cast<TensorType>(type);
  if (!number || !tensor || number.getType() != tensor.getElementType()) return nullptr;
  return ConstantOp::create(builder, loc, tensor, number);
}

// Passes keep their notes in other attributes of the dialect, and answer for those themselves.
mlir::LogicalResult AbeleDialect::verifyOperationAttribute(mlir::Operation* op,
                                                           mlir::NamedAttribute attribute) {
  if (attribute.getName() != kFunctionalAttr) return mlir::success();
  if (!mlir::isa<mlir::ModuleOp>(op)) {
    return op->emitOpError() << "cannot have " << kFunctionalAttr << ", which marks a module";
  }
  mlir::WalkResult walk =
      op->walk([](mlir::Operation* nested) { return mlir::WalkResult(verify_functional(nested)); });
  return mlir::failure(walk.wasInterrupted());
}

std::string describe(mlir::Location location) {
  auto place = location->findInstanceOf<mlir::FileLineColLoc>();
  if (!place) return "";
  return llvm::formatv("{0}:{1}", place.getFilename().getValue(), place.getLine());
}

}  // namespace abele::ir
