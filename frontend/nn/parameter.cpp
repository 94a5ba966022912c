// A parameter on the host. placement.cpp has its life in graphs.

#include "abele/nn/parameter.h"

#include <utility>

#include "frontend/nn/checks.h"
#include "frontend/nn/parameter_data.h"
#include "runtime/session/called_at.h"

namespace abele::nn {
namespace {

using abele::detail::called_at;

std::shared_ptr<detail::ParameterData> data_with(SharedArray value) {
  auto data = std::make_shared<detail::ParameterData>();
  data->shape = value.view.shape();
  data->dtype = value.view.dtype();
  data->value = std::move(value);
  return data;
}

}  // namespace

std::string detail::Named::path() const {
  const std::shared_ptr<const Named> holder = parent.lock();
  if (!holder) return "";
  const std::string start = holder->path();
  return start.empty() ? name : start + "." + name;
}

void detail::require_fit(const Parameter& parameter, const HostView& value, std::string_view name) {
  const DType dtype = parameter.dtype();
  const auto mismatch = [&] {
    return join("'", name, "' is ", to_string(dtype, parameter.shape()), ", but the value is ",
                to_string(value.dtype(), value.shape()));
  };
  if (value.shape() != parameter.shape()) fail<ValueError>(mismatch());
  // A float8 array means nothing without its scales.
  if (is_floating_point(value.dtype()) != is_floating_point(dtype) ||
      is_float8(value.dtype()) != is_float8(dtype) || is_int(value.dtype()) != is_int(dtype)) {
    fail<TypeError>(mismatch());
  }
}

Parameter::Parameter(Shape shape, Initialiser initialiser, Location where)
    : data_(std::make_shared<detail::ParameterData>()) {
  const detail::Call call{"Parameter", where};
  for (const std::int64_t size : shape) call.require(size >= 0, "the shape is ", to_string(shape));
  call.require(initialiser != nullptr, "the initialiser is empty");
  data_->shape = std::move(shape);
  data_->initialiser = std::move(initialiser);
  data_->seed = draw_seed();
}

Parameter::Parameter(const HostView& value) : data_(data_with(SharedArray::of(HostArray(value)))) {}

Parameter Parameter::state(SharedArray value, Storage storage) {
  const Parameter state(data_with(std::move(value)));
  state.data_->is_state = true;
  state.data_->storage = storage;
  return state;
}

std::string Parameter::name() const {
  const std::string path = data_->path();
  return path.empty() ? "parameter" : path;
}

const Shape& Parameter::shape() const { return data_->shape; }

DType Parameter::dtype() const { return data_->dtype; }

bool Parameter::is_state() const { return data_->is_state; }

bool Parameter::is_frozen() const { return data_->is_frozen; }

void Parameter::set_frozen(bool frozen) const { data_->is_frozen = frozen; }

SharedArray Parameter::value(Location where) const {
  if (const auto& home = data_->home) {
    HostArray latest = home->session.get_tensor_data(home->variable, where);
    data_->value =
        SharedArray::of(latest.dtype() == dtype() ? std::move(latest) : HostArray(latest, dtype()));
    data_->home.reset();
  }
  if (data_->value) return *data_->value;
  HostArray initial(float32, shape());
  data_->initialiser(initial.span<float>(), data_->seed);
  return data_->value.emplace(SharedArray::of(std::move(initial)));
}

void Parameter::set_value(const HostView& value, Location where) const {
  called_at(where, [&] {
    explained("set_value: ", [&] { detail::require_fit(*this, value, name()); });
    share_value(SharedArray::of(HostArray(value, dtype())));
  });
}

void Parameter::share_value(const SharedArray& value, Location where) const {
  if (value.view.dtype() != dtype() || value.view.shape() != shape()) {
    return set_value(value.view, where);
  }
  data_->value = value;
  data_->home.reset();
  ++data_->version;
}

}  // namespace abele::nn
