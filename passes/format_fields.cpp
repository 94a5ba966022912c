#include "passes/format_fields.h"

#include "llvm/Support/JSON.h"
#include "passes/dtypes.h"
#include "passes/memory/plan.h"
#include "passes/work.h"

namespace abele::passes {
namespace {

/// A path or a name may hold any bytes, but a Python string or a trace may not.
std::string as_utf8(llvm::StringRef text) {
  return llvm::json::isUTF8(text) ? text.str() : llvm::json::fixUTF8(text);
}

}  // namespace

uint32_t dtype_number(mlir::Value value) {
  return static_cast<uint32_t>(dtype_of_element(ir::element_of(value)));
}

std::string location_of(mlir::Operation* op) { return as_utf8(ir::describe(op->getLoc())); }

void write_type(mlir::Type type, format::TensorType& out) {
  auto tensor = mlir::cast<ir::TensorType>(type);
  out.set_dtype(static_cast<uint32_t>(dtype_of_element(tensor.getElementType())));
  for (const int64_t size : tensor.getShape()) out.add_shape(size);
}

void write_buffer(mlir::Value value, format::Buffer& out) {
  const ir::BufferAttr buffer = buffer_of(value);
  out.set_bytes(ir::bytes_of(value));
  switch (buffer.getArea()) {
    case ir::Area::frame: out.set_frame_offset(buffer.getPosition()); break;
    case ir::Area::slot: out.set_slot(buffer.getPosition()); break;
    case ir::Area::variable: out.set_variable(buffer.getPosition()); break;
  }
}

void write_buffers(mlir::Operation* op, google::protobuf::RepeatedPtrField<format::Buffer>& out) {
  for (const mlir::Value operand : op->getOperands()) write_buffer(operand, *out.Add());
  for (const mlir::Value result : op->getResults()) write_buffer(result, *out.Add());
}

format::Work& write_work(mlir::Operation* op, llvm::StringRef kind, const llvm::Twine& name,
                         format::Command& command) {
  format::Work& out = *command.mutable_work();
  out.set_name(as_utf8(name.str()));
  out.set_kind(kind.str());
  out.set_flops(flops_of(op));
  out.set_bytes(traffic_of(op));
  for (const mlir::Type input : op->getOperandTypes()) write_type(input, *out.add_inputs());
  for (const mlir::Type result : op->getResultTypes()) write_type(result, *out.add_results());
  return out;
}

void write_fused(ir::FusionOp fusion, format::Work& out) {
  llvm::SmallDenseMap<mlir::Attribute, format::Work::Fused*, 8> lines;
  for (mlir::Operation& op : fusion.getBody()->without_terminator()) {
    // Equal constants are merged, so their lines would mislead.
    if (mlir::isa<ir::ConstantOp>(op)) continue;
    format::Work::Fused*& line = lines[op.getLoc()->findInstanceOf<mlir::FileLineColLoc>()];
    if (line == nullptr) {
      line = out.add_fused();
      line->set_location(location_of(&op));
    } else {
      *line->mutable_ops() += ' ';
    }
    *line->mutable_ops() += op.getName().stripDialect();
  }
  if (const mlir::ArrayAttr refusals = fusion.getRefusalsAttr()) {
    for (const llvm::StringRef refusal : refusals.getAsValueRange<mlir::StringAttr>()) {
      out.add_refusals(as_utf8(refusal));
    }
  }
}

}  // namespace abele::passes
