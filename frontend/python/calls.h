#pragma once

#include <string_view>

#include "abele/ops/call.h"
#include "frontend/python/binding.h"

namespace abele::python {

/// Whether an argument of a call stands for several. An array is one argument, though iterable.
bool is_group(py::handle argument);

/// `inputs`, with its groups flattened, and the entries of `inputs_dict`, which may be None.
CallInputs call_inputs(std::string_view op, const py::tuple& inputs, const py::object& inputs_dict);

}  // namespace abele::python
