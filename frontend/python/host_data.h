#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include "abele/dtype.h"
#include "abele/host_array.h"
#include "abele/tensor.h"

// Host data between Python and C++. In errors, `op` names the function that the user called.
namespace abele::python {

pybind11::dtype numpy_dtype(DType dtype);
/// The name of a NumPy dtype, but the library's own for the float8 kinds.
std::string numpy_name(const pybind11::dtype& dtype);

/// The value of a Python bool, int or float, and nothing for any other object.
std::optional<Number> plain_number(pybind11::handle data);

/// Views any host data until the bound function returns. It copies only what has no memory that a
/// view can describe: numbers, lists and arrays of the other byte order.
HostView host_view(std::string_view op, pybind11::handle data);

/// An array over the very memory of `data`. Throws TypeError if only a copy would do.
pybind11::array shared_array(std::string_view op, pybind11::handle data);
HostView view_of(std::string_view op, const pybind11::array& array);
MutableHostView mutable_view_of(std::string_view op, const pybind11::array& array);

/// An array over the memory of `view`, which `owner` keeps alive.
pybind11::array read_only_array(const HostView& view, std::shared_ptr<const void> owner);
/// Hands the memory of `array` to NumPy.
pybind11::array to_numpy(HostArray array);

/// A tensor or host data, valid until the bound function returns; nothing for any other object.
std::optional<Operand> as_operand(pybind11::handle source);

}  // namespace abele::python

namespace pybind11::detail {

template <>
struct type_caster<abele::Operand> {
  static constexpr auto name = const_name("abele.TensorLike");
  template <typename T>
  using cast_op_type = abele::Operand&;

  bool load(handle source, bool /*convert*/) {
    operand = abele::python::as_operand(source);
    return operand.has_value();
  }

  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): pybind11 asks only after `load` succeeded.
  operator abele::Operand&() { return *operand; }

  std::optional<abele::Operand> operand;
};

}  // namespace pybind11::detail
