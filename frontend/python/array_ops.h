#pragma once

#include <pybind11/pybind11.h>

namespace abele::python {

/// The ops that cut, join, order and index, and others whose arguments need converting.
void bind_array_ops(pybind11::module_& ops);

}  // namespace abele::python
