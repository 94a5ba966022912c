#pragma once

#include <pybind11/pybind11.h>

#include "abele/tensor.h"

// Variables whose host copy is an `np.memmap`.
namespace abele::python {

bool is_memmap(pybind11::handle data);

Tensor memmap_variable(pybind11::handle memmap, const DataOptions& options);

/// The `np.memmap` behind `tensor`, or a null object.
pybind11::object memmap_of(const Tensor& tensor);

}  // namespace abele::python
