#include "abele/ops/linear.h"

#include "frontend/ops/arrays.h"
#include "frontend/ops/products.h"
#include "frontend/ops/widened.h"

namespace abele::detail {
namespace {

using ir::Term;

Shape joined(llvm::ArrayRef<std::int64_t> leading, llvm::ArrayRef<std::int64_t> trailing) {
  Shape shape = leading;
  llvm::append_range(shape, trailing);
  return shape;
}

/// With one matrix on the right, all rows on the left make one product. Its gradient for that
/// matrix is then one product too, in place of a batch and a sum.
Term times_matrix(OpBuilder& b, mlir::Value lhs, mlir::Value rhs) {
  const llvm::ArrayRef<std::int64_t> rows = ir::shape_of(lhs).drop_back();
  const std::int64_t inner = ir::shape_of(lhs).back();
  const llvm::ArrayRef<std::int64_t> columns = ir::shape_of(rhs).drop_front();
  const ir::TensorType result = b.type(joined(rows, columns), dtype_in(lhs.getType()));
  const mlir::Value left = b.reshape(lhs, {mlir::ShapedType::getNumElements(rows), inner});
  const mlir::Value right = b.reshape(rhs, {inner, mlir::ShapedType::getNumElements(columns)});
  return b.reshape(b.dot(left, right), result.getShape());
}

Term times_batch(OpBuilder& b, mlir::Value lhs, mlir::Value rhs) {
  const bool is_vector = ir::rank_of(lhs) == 1;
  const mlir::Value matrices = is_vector ? b.reshape(lhs, {1, ir::count_of(lhs)}) : lhs;
  const Shape batch = b.common_shape(matrices, rhs, /*ignored=*/2);
  const mlir::Value left = b.expand(matrices, joined(batch, ir::shape_of(matrices).take_back(2)));
  const mlir::Value right = b.expand(rhs, joined(batch, ir::shape_of(rhs).take_back(2)));
  Shape shape = ir::shape_of(left).drop_back(is_vector ? 2 : 1);
  shape.push_back(ir::shape_of(right).back());
  const ir::TensorType result = b.type(shape, dtype_in(lhs.getType()));
  return b.reshape(b.dot(left, right), result.getShape());
}

/// The type in which to multiply operands of `element`, so that `output` gets all that it can hold.
mlir::Type working_type(mlir::Type element, mlir::Type output) {
  if (element == output) return element;
  const mlir::Type least = widened(element);
  const mlir::Type wanted = widened(output);
  if (ir::is_float(least) != ir::is_float(wanted)) return ir::is_float(least) ? least : wanted;
  return ir::bytes_of(wanted) > ir::bytes_of(least) ? wanted : least;
}

Tensor product(OpBuilder& b, Term lhs, Term rhs, DType output_type) {
  b.require(lhs, Accepts::numbers);
  b.require_same_dtype(lhs, rhs);
  if (is_float8(output_type)) b.fail<TypeError>("output_type cannot be {0}", name_of(output_type));
  const mlir::Type output = b.type({}, output_type).getElementType();
  const mlir::Type working = working_type(ir::element_of(lhs), output);
  return b.finish(b.convert(matmul_in(b, working, lhs, rhs), output));
}

}  // namespace

Term matmul_in(OpBuilder& b, mlir::Type element, Term lhs, Term rhs) {
  const auto refuse = [&](std::string_view reason) {
    b.reject<ValueError>("{0}: lhs {1}, rhs {2}", reason, describe(lhs), describe(rhs));
  };
  if (ir::rank_of(lhs) == 0 || ir::rank_of(rhs) == 0) refuse("an operand is a scalar");
  if (ir::shape_of(lhs).back() != ir::shape_of(rhs).take_back(2).front()) {
    refuse("inner sizes differ");
  }
  const auto times = ir::rank_of(rhs) > 2 ? times_batch : times_matrix;
  const Term left = b.convert(lhs, element);
  return times(b, left, b.convert(rhs, element));
}

Tensor matmul_operator(const Operand& lhs, const Operand& rhs) {
  OpBuilder b("matmul", rhs.where);
  const auto [left, right] = arrays::use_both(b, lhs, rhs);
  return product(b, left, right, dtype_in(left.getType()));
}

}  // namespace abele::detail

namespace abele::ops {

Tensor matmul(const Tensor& lhs, const Tensor& rhs, Location where) {
  return matmul(lhs, rhs, lhs.dtype(), where);
}

Tensor matmul(const Tensor& lhs, const Tensor& rhs, DType output_type, Location where) {
  detail::OpBuilder b("matmul", where);
  const ir::Term left = b.use(lhs);
  return detail::product(b, left, b.use(rhs), output_type);
}

}  // namespace abele::ops
