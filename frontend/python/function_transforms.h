#pragma once

#include <pybind11/pybind11.h>

namespace abele::python {

void bind_function_transforms(pybind11::module_& transforms);

}  // namespace abele::python
