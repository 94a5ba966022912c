#pragma once

#include <functional>
#include <string_view>

#include <pybind11/pybind11.h>

#include "abele/remote_variable.h"
#include "abele/tensor.h"

// Variables whose host copy is an `np.memmap`.
namespace abele::python {

bool is_memmap(pybind11::handle data);

using VariableMaker = std::function<Tensor(const InitialValue&)>;

Tensor memmap_variable(std::string_view op, pybind11::handle memmap, const VariableMaker& make);

/// The `np.memmap` behind `tensor`, or a null object.
pybind11::object memmap_of(const Tensor& tensor);

}  // namespace abele::python
