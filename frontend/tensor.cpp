#include "abele/tensor.h"

#include <numeric>

#include "abele/fp8_utils.h"
#include "abele/ir.h"
#include "abele/ops/elementwise.h"
#include "abele/ops/shape.h"
#include "frontend/current.h"
#include "frontend/host_data.h"
#include "frontend/op_builder.h"
#include "frontend/ops/arrays.h"

namespace abele {
namespace {

using detail::row_of;
using Role = detail::TensorRow::Role;

HostArray copy_of(detail::OpBuilder& b, const HostView& data, const DataOptions& options) {
  const DType dtype =
      options.dtype.value_or(options.downcast ? downcast(data.dtype()) : data.dtype());
  // Checked first, so that data is not copied only to be refused.
  b.type(data.shape(), dtype);
  if (!is_float8(dtype) && (options.log2_scale || options.nan_on_overflow)) {
    b.fail<RuntimeError>("log2_scale and nan_on_overflow are for float8, not {0}", name_of(dtype));
  }
  if (!is_float8(dtype) || data.dtype() == dtype) return detail::converted(b, data, dtype);
  if (!detail::is_wider_than_float8(data.dtype())) {
    b.fail<TypeError>("cannot make {0} of {1} data", name_of(dtype), name_of(data.dtype()));
  }
  return fp8_utils::host_pow2scale_cast_to_fp8(data, dtype, options.log2_scale.value_or(0),
                                               options.nan_on_overflow.value_or(true));
}

}  // namespace

std::string Tensor::name() const { return handle_.ir()->name_of(handle_.index()); }
std::string Tensor::id() const { return row_of(*this).id; }
std::string Tensor::scope() const { return graph().is_program() ? "" : graph().name(); }
TensorSpec Tensor::spec() const { return detail::spec_of(row_of(*this).type); }
DType Tensor::dtype() const { return detail::dtype_in(row_of(*this).type); }
Shape Tensor::shape() const { return row_of(*this).type.getShape(); }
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

Tensor variable(const HostView& data, const DataOptions& options, Location where) {
  detail::OpBuilder b("variable", where);
  if (!b.graph().is_program()) {
    b.fail<ValueError>("'{0}' is a subgraph; make the variable in the main graph and pass it in",
                       b.graph().name());
  }
  HostArray initial = copy_of(b, data, options);
  const ir::TensorType type = b.type(initial.shape(), initial.dtype());
  return b.state().wrap<Tensor>(b.state().add_variable(b.graph().handle().index(), type,
                                                       detail::scoped_name(options.name),
                                                       std::move(initial), b.getLoc()));
}

Tensor variable(Number data, const DataOptions& options, Location where) {
  return variable(detail::array_of(data), options, where);
}

Tensor constant(const HostView& data, const DataOptions& options, Location where) {
  detail::OpBuilder b("constant", where);
  if (is_float8(data.dtype()) && !options.dtype) {
    b.fail<TypeError>("{0} data needs an explicit dtype", name_of(data.dtype()));
  }
  const mlir::Value value = b.add_constant(copy_of(b, data, options), options.name);
  b.commit();
  return b.state().wrap<Tensor>(b.state().tensor_of(b.graph().handle().index(), value));
}

Tensor constant(Number data, const DataOptions& options, Location where) {
  return constant(detail::array_of(data), options, where);
}

}  // namespace abele
