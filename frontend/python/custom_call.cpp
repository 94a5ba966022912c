#include "frontend/python/custom_call.h"

#include <cstdint>
#include <string>
#include <vector>

#include <pybind11/stl/filesystem.h>

#include "abele/custom_kernels.h"
#include "abele/ops/custom_call.h"
#include "frontend/python/binding.h"

namespace abele::python {
namespace {

constexpr std::string_view kCall = "custom_call";
constexpr std::string_view kRegister = "register_kernel";

bool is_a(py::handle object, const char* module, const char* type) {
  return py::isinstance(object, py::module_::import(module).attr(type));
}

bool is_list(py::handle object) {
  return py::isinstance<py::list>(object) || py::isinstance<py::tuple>(object);
}

std::vector<TensorSpec> specs_of(const py::object& given) {
  if (!is_list(given)) {
    fail<TypeError>(kCall, "output_specs must be a list of TensorSpec, not " + type_name(given));
  }
  std::vector<TensorSpec> specs;
  for (const py::handle spec : given) {
    if (!is_a(spec, "abele._spec", "TensorSpec")) {
      fail<TypeError>(kCall, "expected a TensorSpec, not " + type_name(spec));
    }
    specs.push_back({expect<Shape>(kCall, "sizes of 64 bits", spec.attr("shape")),
                     spec.attr("dtype").cast<DType>(),
                     expect<Shape>(kCall, "sizes of 64 bits", spec.attr("meta_shape"))});
  }
  return specs;
}

/// NumPy's scalars and arrays as Python's numbers and lists.
py::object plain(py::handle value) {
  const bool is_numpy = is_a(value, "numpy", "generic") || is_a(value, "numpy", "ndarray");
  return is_numpy ? value.attr("tolist")() : py::reinterpret_borrow<py::object>(value);
}

ops::KernelAttribute attribute_of(const std::string& name, const py::object& value) {
  if (py::isinstance<py::str>(value) || py::isinstance<py::bytes>(value)) {
    return expect<std::string>(kCall, "valid Unicode", value);
  }
  const std::string subject = "the attribute '" + name + "'";
  std::vector<std::int64_t> integers;
  std::vector<double> reals;
  const py::list items = is_list(value) ? py::list(value) : py::list(py::make_tuple(value));
  for (const py::handle item : items) {
    const py::object number = plain(item);
    if (py::isinstance<py::int_>(number)) {
      int overflow = 0;
      integers.push_back(PyLong_AsLongLongAndOverflow(number.ptr(), &overflow));
      if (overflow != 0) fail<ValueError>(kCall, subject + " does not fit int64");
    } else if (!py::isinstance<py::float_>(number)) {
      fail<TypeError>(kCall, subject +
                                 " must be a number, a list of numbers, a str or bytes; got " +
                                 type_name(number));
    }
    reals.push_back(number.cast<double>());
  }
  if (integers.size() == reals.size()) return integers;
  return reals;
}

py::tuple call(const std::string& name, const std::vector<Tensor>& inputs,
               const py::object& output_specs, const py::object& attributes, bool has_effects) {
  ops::KernelAttributes converted;
  for (const auto& [key, value] : entries_of(kCall, attributes)) {
    const auto text = expect<std::string>(kCall, "a str as an attribute's name", key);
    converted[text] = attribute_of(text, plain(value));
  }
  return to_tuple(
      ops::custom_call(name, inputs, specs_of(output_specs), converted, {has_effects}, caller()));
}

void* address_of(const py::object& pointer) {
  if (py::isinstance<py::capsule>(pointer)) return py::capsule(pointer).get_pointer();
  if (is_a(pointer, "ctypes", "_CFuncPtr") || is_a(pointer, "ctypes", "c_void_p")) {
    const py::module_ ctypes = py::module_::import("ctypes");
    const py::object address = ctypes.attr("cast")(pointer, ctypes.attr("c_void_p")).attr("value");
    return address.is_none() ? nullptr : address_of(address);
  }
  if (!PyLong_CheckExact(pointer.ptr())) {
    fail<TypeError>(kRegister,
                    "expected a ctypes function or c_void_p, a capsule or an address, not " +
                        type_name(pointer));
  }
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<void*>(expect<std::uintptr_t>(kRegister, "an address", pointer));
}

void register_pointer(const std::string& name, const std::string& device, const py::object& kernel,
                      const py::object& user_data, bool replace, std::int64_t abi_version) {
  register_kernel(name, device, reinterpret_cast<AbeleKernel>(address_of(kernel)),
                  {user_data.is_none() ? nullptr : address_of(user_data), replace, abi_version});
  // They may own what they point to, which a Session can use even after it is replaced.
  kernel.inc_ref();
  user_data.inc_ref();
}

}  // namespace

void bind_custom_call(py::module_& core, py::module_& ops) {
  ops.def("custom_call", &call, "name"_a, "inputs"_a, "output_specs"_a, "attributes"_a = py::none(),
          "has_effects"_a = false,
          "Runs the kernel registered as `name`, and gives a tensor for each TensorSpec.\n\n"
          "`attributes` maps names to numbers, lists of numbers, str or bytes. A call that\n"
          "`has_effects` runs each time it is reached, in order; others may be merged, moved,\n"
          "repeated or dropped. A gradient passes through only by `custom_gradient`.");
  core.def("register_kernel", &register_pointer, "name"_a, "device"_a, "kernel"_a,
           "user_data"_a = py::none(), "replace"_a = false,
           "abi_version"_a = ABELE_KERNEL_ABI_VERSION,
           "Names an `AbeleKernel` of abele/kernel.h, for `custom_call` on 'cpu' or 'cuda'.\n\n"
           "`kernel` and `user_data` are ctypes functions or `c_void_p`, capsules, or addresses.\n"
           "Only with `replace` may it take another kernel's name.");
  core.def("load_kernels", &load_kernels, "library"_a,
           "Opens a shared library, and registers what it lists with `ABELE_EXPORT_KERNELS`.");
}

}  // namespace abele::python
