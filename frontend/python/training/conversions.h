#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include <pybind11/stl/filesystem.h>

#include "abele/nn/parameter.h"
#include "abele/optim/objective.h"
#include "frontend/python/binding.h"

template <>
struct pybind11::detail::type_caster<abele::nn::Parameter>
    : abele::python::InterningCaster<abele::nn::Parameter> {};

namespace abele::python {

/// A Python object that a thread without the GIL may copy and drop, though not use.
using Shared = std::shared_ptr<const py::object>;

inline Shared share(py::object object) {
  return {new py::object(std::move(object)), [](const py::object* held) {
            const py::gil_scoped_acquire gil;
            delete held;
          }};
}

/// Reads the options that a user gave `op`, from a dict of them.
class Fields {
 public:
  Fields(std::string_view op, py::dict values) : op_(op), values_(std::move(values)) {}

  py::object operator[](const char* name) const { return values_[name]; }

  /// Leaves `field` as it is if the option was not given.
  template <typename T>
  const Fields& read(const char* name, T& field) const {
    if (!values_.contains(name)) return *this;
    const py::object value = values_[name];
    py::detail::make_caster<T> caster;
    if (!caster.load(value, /*convert=*/true)) {
      fail<TypeError>(op_, std::string(name) + " cannot be " + std::string(py::repr(value)));
    }
    field = py::detail::cast_op<const T&>(caster);
    return *this;
  }

 private:
  std::string_view op_;
  py::dict values_;
};

/// `fn` gets the batch as a list, and gives a dict of tensors.
optim::Objective objective_of(const py::function& fn);

}  // namespace abele::python
