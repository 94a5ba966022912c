#include "abele/tensor.h"

#include "abele/ir.h"
#include "abele/ops/elementwise.h"
#include "abele/ops/shape.h"
#include "frontend/current.h"
#include "frontend/host_data.h"
#include "frontend/op_builder.h"

namespace abele {
namespace {

using detail::row_of;
using Role = detail::TensorRow::Role;

HostArray copy_of(detail::OpBuilder& b, const HostView& data, const DataOptions& options) {
  const DType dtype =
      options.dtype.value_or(options.downcast ? downcast(data.dtype()) : data.dtype());
  // Checked first, so that data is not copied only to be refused.
  b.type(data.shape(), dtype);
  return detail::converted(b, data, dtype);
}

}  // namespace

std::string Tensor::name() const { return handle_.ir()->name_of(handle_.index()); }
std::string Tensor::id() const { return row_of(*this).id; }
TensorSpec Tensor::spec() const { return detail::spec_of(row_of(*this).type); }
DType Tensor::dtype() const { return detail::dtype_in(row_of(*this).type); }
Shape Tensor::shape() const { return row_of(*this).type.getShape(); }
std::int64_t Tensor::rank() const { return row_of(*this).type.getRank(); }
std::int64_t Tensor::nelms() const { return row_of(*this).type.getNumElements(); }
Graph Tensor::graph() const { return handle_.ir()->wrap<Graph>(row_of(*this).graph); }
Ir Tensor::ir() const { return Ir(handle_.ir()); }
bool Tensor::is_variable() const { return row_of(*this).role == Role::variable; }
bool Tensor::is_constant() const { return row_of(*this).role == Role::constant; }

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
  const mlir::Value value = b.add_constant(copy_of(b, data, options), options.name);
  b.commit();
  return b.state().wrap<Tensor>(b.state().tensor_of(b.graph().handle().index(), value));
}

Tensor constant(Number data, const DataOptions& options, Location where) {
  return constant(detail::array_of(data), options, where);
}

}  // namespace abele
