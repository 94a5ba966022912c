#pragma once

#include <pybind11/pybind11.h>

#include "abele/tensor_file.h"

namespace abele::python {

/// Read-only, by name. They keep the file mapped.
pybind11::dict arrays_in(const TensorFile& file);

void bind_tensor_files(pybind11::module_& core);

}  // namespace abele::python
