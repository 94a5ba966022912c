#pragma once

#include <pybind11/numpy.h>

namespace abele::python {

/// A NumPy array over the memory of an object that has `__dlpack__`.
pybind11::array from_dlpack(pybind11::handle data);

}  // namespace abele::python
