#include "abele/mapped_variable.h"

#include <utility>

#include "frontend/current.h"
#include "frontend/mapping.h"
#include "frontend/op_builder.h"

namespace abele {
namespace {

Tensor add_mapped(detail::Mapping mapping, const DataOptions& options, Location where) {
  detail::OpBuilder b("variable", where);
  if (!b.graph().is_program()) {
    b.fail<ValueError>("'{0}' is a subgraph; make the variable in the main graph and pass it in",
                       b.graph().name());
  }
  const HostView& data = mapping.view;
  const DType dtype =
      options.dtype.value_or(options.downcast ? downcast(data.dtype()) : data.dtype());
  if (dtype != data.dtype()) {
    b.fail<ValueError>("mapped data is never converted, so {0} cannot become {1}",
                       name_of(data.dtype()), name_of(dtype));
  }
  if (!data.is_contiguous()) {
    b.fail<ValueError>("mapped data must be row-major, but shape {0} has strides {1}",
                       to_string(data.shape()), to_string(data.strides()));
  }
  const detail::Index index =
      b.state().add_variable(b.graph().handle().index(), b.type(data.shape(), dtype),
                             detail::scoped_name(options.name), std::nullopt, b.getLoc());
  b.state().tensors[index].mapping = std::make_shared<detail::Mapping>(std::move(mapping));
  return b.state().wrap<Tensor>(index);
}

}  // namespace

Tensor mapped_variable(const MutableHostView& backing, std::shared_ptr<const void> owner,
                       std::function<void()> flush, const DataOptions& options, Location where) {
  return add_mapped({backing, /*is_writable=*/true, std::move(owner), std::move(flush)}, options,
                    where);
}

Tensor mapped_variable(const HostView& backing, std::shared_ptr<const void> owner,
                       std::function<void()> flush, const DataOptions& options, Location where) {
  return add_mapped({backing, /*is_writable=*/false, std::move(owner), std::move(flush)}, options,
                    where);
}

}  // namespace abele
