#include "abele/tensor.h"

#include <numeric>

#include "abele/ir.h"
#include "abele/ops/elementwise.h"
#include "abele/ops/shape.h"
#include "frontend/host_data.h"
#include "frontend/op_builder.h"
#include "frontend/ops/arrays.h"

namespace abele {

using detail::row_of;
using Role = detail::TensorRow::Role;

std::string Tensor::name() const { return handle_.ir()->name_of(handle_.index()); }
std::string Tensor::id() const { return row_of(*this).id; }
std::string Tensor::scope() const { return graph().is_program() ? "" : graph().name(); }
TensorSpec Tensor::spec() const { return {shape(), dtype(), meta_shape()}; }
DType Tensor::dtype() const { return detail::dtype_in(row_of(*this).type); }
Shape Tensor::shape() const { return row_of(*this).type.getShape(); }
Shape Tensor::meta_shape() const { return row_of(*this).meta_shape; }
std::int64_t Tensor::rank() const { return row_of(*this).type.getRank(); }
std::int64_t Tensor::nelms() const { return row_of(*this).type.getNumElements(); }
Graph Tensor::graph() const { return handle_.ir()->wrap<Graph>(row_of(*this).graph); }
Ir Tensor::ir() const { return Ir(handle_.ir()); }
bool Tensor::is_variable() const { return row_of(*this).role == Role::variable; }
bool Tensor::is_constant() const { return row_of(*this).role == Role::constant; }

Strides Tensor::strides(const std::optional<Shape>& shape, Location where) const {
  const Shape sizes = shape.value_or(this->shape());
  detail::checked_type({"strides", where}, handle_.ir()->context(), sizes, dtype());
  Strides result(sizes.size());
  std::exclusive_scan(sizes.rbegin(), sizes.rend(), result.rbegin(),
                      static_cast<std::int64_t>(size_of(dtype())), std::multiplies());
  return result;
}

Tensor Tensor::reshape(const Shape& shape, Location where) const {
  return ops::reshape(*this, shape, where);
}

Tensor Tensor::reshape_(const Shape& shape, Location where) const {
  return ops::reshape_(*this, shape, where);
}

Tensor Tensor::flatten(Location where) const { return ops::flatten(*this, where); }
Tensor Tensor::flatten_(Location where) const { return ops::flatten_(*this, where); }

Tensor Tensor::transpose(const std::optional<Axes>& permutation, Location where) const {
  return ops::transpose(*this, permutation, where);
}

Tensor Tensor::transpose_(const std::optional<Axes>& permutation, Location where) const {
  return ops::transpose_(*this, permutation, where);
}

Tensor Tensor::detach(Location where) const { return ops::detach(*this, where); }
Tensor Tensor::detach_(Location where) const { return ops::detach_(*this, where); }

Tensor Tensor::diag(Location where) const {
  detail::OpBuilder b("diag", where);
  const ir::Term value = b.use(*this);
  if (rank() != 2) b.fail<ValueError>("expected a matrix, got {0}", detail::describe(value));
  return b.finish(detail::arrays::diagonal(value));
}

Tensor constant(const HostView& data, const DataOptions& options, Location where) {
  detail::OpBuilder b("constant", where);
  if (is_float8(data.dtype()) && !options.dtype) {
    b.fail<TypeError>("{0} data needs an explicit dtype", name_of(data.dtype()));
  }
  // Checked first, so that data is not copied only to be refused.
  b.type(data.shape(), detail::stored_dtype(b, data.dtype(), options));
  const mlir::Value value = b.add_constant(detail::stored_copy(b, data, options), options.name);
  b.commit();
  return b.state().wrap<Tensor>(b.state().tensor_of(b.graph().handle().index(), value));
}

Tensor constant(Number data, const DataOptions& options, Location where) {
  return constant(detail::array_of(data), options, where);
}

}  // namespace abele
