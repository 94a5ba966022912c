#pragma once

#include <pybind11/pybind11.h>

namespace abele::python {

void bind_custom_call(pybind11::module_& core, pybind11::module_& ops);

}  // namespace abele::python
