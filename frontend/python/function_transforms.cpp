// The transforms on flat lists. `abele._function_transforms` gives them nested arguments.

#include "frontend/python/function_transforms.h"

#include "abele/function_transforms.h"
#include "frontend/python/binding.h"

namespace abele::python {
namespace {

using Tensors = std::vector<Tensor>;

/// It borrows the strings and `fn`.
detail::TransformedCall call_of(std::string_view transform, std::string_view name,
                                const py::function& fn, const Tensors& arguments) {
  return {transform, name, caller(), arguments,
          [&fn](const Tensors& inputs) { return fn(inputs).cast<Tensors>(); }};
}

std::pair<Tensors, Tensors> call_with_gradients(const std::string& transform,
                                                const std::string& name, const py::function& fn,
                                                const Tensors& arguments) {
  auto [results, gradients] = detail::call_with_gradients(call_of(transform, name, fn, arguments));
  return {std::move(results), std::move(gradients)};
}

Tensors call_outlined(const std::string& name, const py::function& fn) {
  return detail::call_outlined(call_of("outline", name, fn, {}));
}

Tensors call_recomputed(const std::string& name, const py::function& fn) {
  return detail::call_recomputed(call_of("recompute", name, fn, {}));
}

Tensors call_with_custom_gradient(const std::string& name, const py::function& fn,
                                  const py::function& backward, const Tensors& arguments) {
  return detail::call_with_custom_gradient(
      call_of("custom_gradient", name, fn, arguments),
      [&](const Tensors& gradients, const Tensors& results, const Tensors& inputs) {
        return backward(gradients, results, inputs).cast<std::vector<std::optional<Tensor>>>();
      });
}

}  // namespace

void bind_function_transforms(py::module_& transforms) {
  transforms.def("_call_with_gradients", &call_with_gradients, "transform"_a, "name"_a, "fn"_a,
                 "arguments"_a);
  transforms.def("_call_outlined", &call_outlined, "name"_a, "fn"_a);
  transforms.def("_call_recomputed", &call_recomputed, "name"_a, "fn"_a);
  transforms.def("_call_with_custom_gradient", &call_with_custom_gradient, "name"_a, "fn"_a,
                 "backward"_a, "arguments"_a);
}

}  // namespace abele::python
