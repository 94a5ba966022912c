#pragma once

#include <functional>
#include <memory>
#include <unordered_set>

#include <pybind11/pybind11.h>

#include "abele/autodiff.h"
#include "abele/dtype.h"
#include "abele/error.h"
#include "abele/graph.h"
#include "abele/ir.h"
#include "abele/remote_buffer.h"
#include "abele/replica_grouping.h"
#include "abele/streams.h"
#include "abele/tensor.h"
#include "frontend/python/caller.h"

// C++ handles are values, but in Python `is` must hold between two mentions of one tensor. pybind11
// reuses the Python object that wraps an address, so equal handles are given one address for as
// long as that object lives.
namespace abele::python {

/// In Python, variables and constants have classes of their own.
struct Variable : Tensor {};
struct Constant : Tensor {};

/// The values that have a Python object. The GIL guards it.
template <typename T>
auto& live_values() {
  using Key = std::conditional_t<std::derived_from<T, Tensor>, Tensor, T>;
  // Never destroyed, as Python objects can outlive static destructors.
  static auto* values = new std::unordered_set<T, std::hash<Key>, std::equal_to<Key>>();
  return *values;
}

template <typename T>
T* intern(const T& value) {
  return const_cast<T*>(&*live_values<T>().insert(value).first);
}

template <typename T>
struct Forget {
  void operator()(T* value) const { live_values<T>().erase(live_values<T>().find(*value)); }
};

template <typename T, typename... Bases>
using InternedClass = pybind11::class_<T, Bases..., std::unique_ptr<T, Forget<T>>>;

/// Refuses what pybind11 would pass on as a null pointer or as raw memory: None, and an object
/// whose `__init__` has not run, as when a subclass uses itself too early.
template <typename T>
struct CheckedCaster : pybind11::detail::type_caster_base<T> {
  bool load(pybind11::handle source, bool convert) {
    if (source.is_none() || !pybind11::detail::type_caster_base<T>::load(source, convert)) {
      return false;
    }
    auto* instance = reinterpret_cast<pybind11::detail::instance*>(source.ptr());
    if (instance->owned && !instance->get_value_and_holder().holder_constructed()) {
      throw TypeError(at_caller("the object was used before its base class's __init__ ran"));
    }
    return true;
  }
};

/// Makes `object` keep the Python object of `ir` alive, which may be of a subclass with attributes.
void keep_ir_alive(pybind11::handle object, const Ir& ir);

template <typename T>
struct InterningCaster : CheckedCaster<T> {
  static pybind11::handle cast(const T& value, pybind11::return_value_policy /*policy*/ = {},
                               pybind11::handle /*parent*/ = {}) {
    auto object = pybind11::reinterpret_steal<pybind11::object>(
        CheckedCaster<T>::cast(intern(value), pybind11::return_value_policy::take_ownership, {}));
    if constexpr (requires { value.handle(); }) {
      if (object && object.ref_count() == 1) keep_ir_alive(object, Ir(value.handle().ir()));
    }
    return object.release();
  }
};

/// For a description that refers to an Ir through the member `kPart`. Python gets a copy.
template <typename T, auto kPart>
struct DescriptionCaster : CheckedCaster<T> {
  static pybind11::handle cast(const T& value, pybind11::return_value_policy /*policy*/ = {},
                               pybind11::handle /*parent*/ = {}) {
    auto object = pybind11::reinterpret_steal<pybind11::object>(
        CheckedCaster<T>::cast(value, pybind11::return_value_policy::copy, {}));
    if (object) keep_ir_alive(object, std::invoke(kPart, value).ir());
    return object.release();
  }
};

}  // namespace abele::python

namespace pybind11::detail {

template <>
struct type_caster<abele::DType> : abele::python::InterningCaster<abele::DType> {};
template <>
struct type_caster<abele::Ir> : abele::python::InterningCaster<abele::Ir> {};
template <>
struct type_caster<abele::Graph> : abele::python::InterningCaster<abele::Graph> {};
template <>
struct type_caster<abele::RemoteBuffer> : abele::python::InterningCaster<abele::RemoteBuffer> {};
template <>
struct type_caster<abele::HostToDeviceStream>
    : abele::python::InterningCaster<abele::HostToDeviceStream> {};
template <>
struct type_caster<abele::DeviceToHostStream>
    : abele::python::InterningCaster<abele::DeviceToHostStream> {};

template <>
struct type_caster<abele::IrOptions> : abele::python::CheckedCaster<abele::IrOptions> {};
template <>
struct type_caster<abele::transforms::ExpectedConnection>
    : abele::python::CheckedCaster<abele::transforms::ExpectedConnection> {};

template <>
struct type_caster<abele::ReplicaGrouping>
    : abele::python::DescriptionCaster<abele::ReplicaGrouping, std::identity{}> {};
template <>
struct type_caster<abele::CallSiteInfo>
    : abele::python::DescriptionCaster<abele::CallSiteInfo, &abele::CallSiteInfo::called_graph> {};
template <>
struct type_caster<abele::transforms::GradGraphInfo>
    : abele::python::DescriptionCaster<abele::transforms::GradGraphInfo,
                                       &abele::transforms::GradGraphInfo::graph> {};

template <>
struct type_caster<abele::Tensor> : abele::python::InterningCaster<abele::Tensor> {
  static handle cast(const abele::Tensor& tensor, return_value_policy /*policy*/ = {},
                     handle /*parent*/ = {}) {
    using abele::python::Constant;
    using abele::python::Variable;
    if (tensor.is_variable()) return abele::python::InterningCaster<Variable>::cast({tensor});
    if (tensor.is_constant()) return abele::python::InterningCaster<Constant>::cast({tensor});
    return InterningCaster::cast(tensor);
  }
};

}  // namespace pybind11::detail
