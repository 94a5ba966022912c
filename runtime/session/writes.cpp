#include "runtime/session/writes.h"

#include <cmath>
#include <utility>
#include <variant>

#include "runtime/fail.h"

namespace abele::detail {
namespace {

void require_changeable(const Manifest::Data& variable, std::string_view caller) {
  if (!variable.is_variable) fail<TypeError>(caller, ": '", variable.name, "' is a constant");
  if (variable.is_read_only_mapping()) {
    fail<ValueError>(caller, ": '", variable.name, "' is mapped read-only");
  }
}

void require_fit(const Manifest::Data& variable, const Shape& shape, const HostView& data,
                 std::string_view caller) {
  const DType dtype = variable.initial.dtype();
  const auto mismatch = [&] {
    return ": '" + variable.name + "' is " + to_string(dtype, shape) + ", but the data is " +
           to_string(data.dtype(), data.shape());
  };
  if (data.dtype() != dtype) fail<TypeError>(caller, mismatch());
  if (data.shape() != shape) fail<ValueError>(caller, mismatch());
}

/// `shape` has as many elements as `data`.
Weights::Write copy_of(const Manifest& manifest, std::size_t position, const HostView& data,
                       const Shape& shape) {
  HostArray array = manifest.new_array(manifest.data[position], shape);
  copy(data, MutableHostView(array.data(), data.dtype(), data.shape()));
  return {position, std::move(array)};
}

template <Element T>
HostArray convert_number(T number, const Manifest::Data& variable) {
  const DType dtype = variable.initial.dtype();
  const auto refusal = [&] {
    return " does not fit '" + variable.name + "', which is " + std::string(name_of(dtype));
  };
  // Checked as a double, since converting an integer that does not fit would throw.
  const auto value = static_cast<double>(number);
  if (!is_floating_point(dtype)) {
    if (value != std::trunc(value)) fail<TypeError>(kWriteVariable, ": ", number, refusal());
    if (HostArray(HostArray(HostArray::scalar(value), dtype), float64).item<double>() != value) {
      fail<ValueError>(kWriteVariable, ": ", number, refusal());
    }
  }
  return {HostArray::scalar(number), dtype};
}

}  // namespace

void require_writable(const Manifest::Data& variable) {
  require_changeable(variable, kWriteVariable);
  if (variable.has_more_rows_when_read()) {
    fail<NotImplementedError>(
        kWriteVariable, ": '", variable.name,
        "' is read from all replicas, so only with groups of one replica can it be written");
  }
}

Weights::Write prepare_write(const Manifest& manifest, std::size_t position, const HostView& data) {
  const Manifest::Data& variable = manifest.data[position];
  require_writable(variable);
  require_fit(variable, variable.initial.shape(), data, kWriteVariable);
  return copy_of(manifest, position, data, data.shape());
}

Weights::Write prepare_restore(const Manifest& manifest, std::size_t position, const HostView& data,
                               std::string_view caller) {
  const Manifest::Data& variable = manifest.data[position];
  require_changeable(variable, caller);
  require_fit(variable, variable.shape_when_read, data, caller);
  return copy_of(manifest, position, data,
                 variable.has_more_rows_when_read() ? data.shape() : variable.initial.shape());
}

HostArray number_for(const Manifest::Data& variable, Number number) {
  require_writable(variable);
  return std::visit([&](auto value) { return convert_number(value, variable); }, number.value());
}

}  // namespace abele::detail
