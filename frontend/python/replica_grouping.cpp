#include "abele/replica_grouping.h"

#include <string>

#include "frontend/python/binding.h"

namespace abele::python {
namespace {

py::object const_rg_of(const py::object& self) {
  const auto& grouping = self.cast<const ReplicaGrouping&>();
  return grouping.is_const() ? self : py::cast(grouping.const_rg());
}

std::string repr(const ReplicaGrouping& grouping) {
  const py::str text = grouping.is_const() ? py::str("stride={}, group_size={}, num_groups={}")
                                                 .format(grouping.stride(), grouping.group_size(),
                                                         grouping.num_groups())
                                           : py::str("assignment={}").format(grouping.assignment());
  return "ReplicaGrouping(" + std::string(text) + ")";
}

}  // namespace

void bind_replica_grouping(py::module_& core) {
  declare<py::class_<ReplicaGrouping>>(
      core, "ReplicaGrouping",
      "A division of an Ir's replicas into groups of one size. Members rank by replica index.",
      py::dynamic_attr())
      .def(py::init([](const py::args&, const py::kwargs&) -> ReplicaGrouping* {
        fail<RuntimeError>("ReplicaGrouping", "groupings come from `ir.replica_grouping`");
      }))
      .def_property_readonly("ir", &ReplicaGrouping::ir, "The Ir whose replicas it divides.")
      .def_property_readonly("assignment", &ReplicaGrouping::assignment,
                             "A list of the group of each replica.")
      .def_property_readonly("group_size", &ReplicaGrouping::group_size,
                             "The number of replicas in a group.")
      .def_property_readonly("num_groups", &ReplicaGrouping::num_groups, "The number of groups.")
      .def_property_readonly("is_const", &ReplicaGrouping::is_const,
                             "Whether a stride and a size describe it.")
      .def_property_readonly(
          "stride", located(&ReplicaGrouping::stride),
          "The distance between neighbours in a group. NotImplementedError unless `is_const`.")
      .def_property_readonly(
          "const_rg", &const_rg_of,
          "Itself if `is_const`, or else its groups split into the largest of a constant stride.")
      .def_property_readonly(
          "to_device_map", &ReplicaGrouping::to_device_map,
          "For each group of `const_rg`, the group that it lies in. None if `is_const`.")
      .def_property_readonly(
          "to_host_map", &ReplicaGrouping::to_host_map,
          "For each group, the first group of `const_rg` that lies in it. None if `is_const`.")
      .def("transpose", &ReplicaGrouping::transpose,
           "The grouping whose group k holds the k-th member of each of these groups.")
      .def("__eq__", &ReplicaGrouping::operator==, py::is_operator())
      .def("__hash__", &ReplicaGrouping::hash)
      // It never changes, so it is its own copy.
      .def("__copy__", [](const py::object& self) { return self; })
      .def(
          "__deepcopy__", [](const py::object& self, const py::object&) { return self; }, "memo"_a)
      .def("__repr__", &repr);
}

}  // namespace abele::python
