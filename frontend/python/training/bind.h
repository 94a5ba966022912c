#pragma once

#include <pybind11/pybind11.h>

// The native halves of `abele.nn`, `abele.optim` and `abele.train`. The Python halves have the
// classes that users derive from, and the signatures with their defaults.
namespace abele::python {

void bind_parameters(pybind11::module_& module);
void bind_modules(pybind11::module_& module);
void bind_layers(pybind11::module_& module);
void bind_optimizers(pybind11::module_& module);
void bind_trainer(pybind11::module_& module);
void bind_callbacks(pybind11::module_& module);

}  // namespace abele::python
