#pragma once

#include <pybind11/pybind11.h>

#include "abele/train/data.h"

namespace abele::python {

/// An `abele.train.Data`. Its arrays are borrowed until the bound function returns.
train::Data data_of(pybind11::handle data);

}  // namespace abele::python
