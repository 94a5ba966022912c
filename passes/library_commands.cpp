#include "passes/library_commands.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"
#include "passes/format_fields.h"

namespace abele::passes {
namespace {

/// Such as "8x4x16".
std::string sizes_in_name(llvm::ArrayRef<int64_t> sizes) {
  return llvm::join(llvm::map_range(sizes, [](int64_t size) { return std::to_string(size); }), "x");
}

/// Returns a name for the matmul.
std::string write_sizes(ir::DotOp dot, format::Matmul& out) {
  const auto [batch, m, n, k] = dot.getSizes();
  out.set_batch(batch);
  out.set_m(m);
  out.set_n(n);
  out.set_k(k);
  out.set_transpose_lhs(dot.getTransposeLhs());
  out.set_transpose_rhs(dot.getTransposeRhs());
  return "matmul_" + sizes_in_name({batch, m, n, k}) + (dot.getTransposeLhs() ? "_t" : "_n") +
         (dot.getTransposeRhs() ? "t" : "n");
}

void write_matrices(const cuda::StridedMatrices& matrices, format::Matrices& out) {
  out.set_dtype(dtype_number(matrices.buffer));
  out.set_offset(matrices.offset);
  out.set_row_stride(matrices.row_stride);
  out.set_batch_stride(matrices.batch_stride);
}

void write_attribute(mlir::NamedAttribute setting, format::CustomCall::Attribute& out) {
  out.set_name(setting.getName().str());
  llvm::TypeSwitch<mlir::Attribute>(setting.getValue())
      .Case([&](mlir::DenseI64ArrayAttr list) {
        assign<int64_t>(out.mutable_integers()->mutable_values(), list);
      })
      .Case([&](mlir::DenseF64ArrayAttr list) {
        assign<double>(out.mutable_reals()->mutable_values(), list);
      })
      .Case([&](mlir::StringAttr text) { out.set_text(text.str()); });
}

}  // namespace

void write_library_call(ir::DotOp dot, format::Command& command) {
  format::Matmul& out = *command.mutable_matmul();
  write_buffer(dot.getLhs(), *out.mutable_lhs());
  write_buffer(dot.getRhs(), *out.mutable_rhs());
  write_buffer(dot, *out.mutable_result());
  write_work(dot, "library", write_sizes(dot, out), command);
}

void write_library_call(const cuda::LibraryMatmul& matmul, format::Command& command) {
  format::Matmul& out = *command.mutable_matmul();
  const mlir::Value result = matmul.fusion->getResult(0);
  write_buffer(matmul.lhs.buffer, *out.mutable_lhs());
  write_buffer(matmul.rhs.buffer, *out.mutable_rhs());
  write_buffer(result, *out.mutable_result());
  if (matmul.addend) {
    write_buffer(matmul.addend, matmul.is_bias ? *out.mutable_bias() : *out.mutable_addend());
  }
  write_matrices(matmul.lhs, *out.mutable_lhs_matrices());
  write_matrices(matmul.rhs, *out.mutable_rhs_matrices());
  out.set_result_dtype(dtype_number(result));
  write_fused(matmul.fusion,
              write_work(matmul.fusion, "library", write_sizes(matmul.dot, out), command));
}

void write_library_call(ir::ConvolutionOp op, format::Command& command) {
  format::Convolution& out = *command.mutable_convolution();
  if (op.getX() == op.getResult()) out.set_result(format::Convolution::INPUT);
  if (op.getW() == op.getResult()) out.set_result(format::Convolution::WEIGHTS);
  write_buffer(op.getX(), *out.mutable_input());
  write_buffer(op.getW(), *out.mutable_weights());
  write_buffer(op.getY(), *out.mutable_output());
  assign(out.mutable_input_shape(), ir::shape_of(op.getX()));
  assign(out.mutable_weights_shape(), ir::shape_of(op.getW()));
  assign(out.mutable_output_shape(), ir::shape_of(op.getY()));
  assign(out.mutable_strides(), op.getStrides());
  assign(out.mutable_dilations(), op.getDilations());
  assign(out.mutable_pad_low(), op.getPadLow());
  out.set_groups(op.getGroupsAttr().getInt());
  out.set_dtype(dtype_number(op));
  write_work(op, "library",
             "convolution_" +
                 llvm::StringRef(format::Convolution::Result_Name(out.result())).lower() + "_" +
                 sizes_in_name(ir::shape_of(op.getX())) + "_" +
                 sizes_in_name(ir::shape_of(op.getW())),
             command);
}

void write_library_call(ir::CustomCallOp op, format::Command& command) {
  format::CustomCall& out = *command.mutable_custom_call();
  out.set_kernel(op.getKernel().str());
  for (const mlir::Type input : op->getOperandTypes()) write_type(input, *out.add_inputs());
  for (const mlir::Type output : op->getResultTypes()) write_type(output, *out.add_outputs());
  write_buffers(op, *out.mutable_buffers());
  for (const mlir::NamedAttribute setting : op.getSettings())
    write_attribute(setting, *out.add_attributes());
  write_work(op, "custom", op.getKernel(), command);
}

}  // namespace abele::passes
