#include "abele/remote_buffer.h"

#include <optional>
#include <string>

#include "frontend/python/binding.h"

namespace abele::python {
namespace {

std::string repr(const RemoteBuffer& buffer) {
  return "RemoteBuffer[" + std::to_string(buffer.remote_buffer_id()) + ": " +
         std::to_string(buffer.entries()) + " of " +
         to_string(buffer.tensor_dtype(), buffer.tensor_shape()) + "]";
}

}  // namespace

void bind_remote_buffer(py::module_& core) {
  declare<InternedClass<RemoteBuffer>>(
      core, "RemoteBuffer",
      "Numbered tensors of one shape, outside the device's memory.\n\n"
      "Each replica has its own, which start as zeros and last from run to run.",
      py::dynamic_attr())
      .def(py::init([](const Shape& shape, DType dtype, std::int64_t entries) {
             return intern(remote_buffer(shape, dtype, entries, caller()));
           }),
           "tensor_shape"_a, "tensor_dtype"_a, "entries"_a)
      .def_property_readonly("remote_buffer_id", &RemoteBuffer::remote_buffer_id,
                             "Counts from 1 in each Ir.")
      .def_property_readonly("tensor_shape", tupled(&RemoteBuffer::tensor_shape),
                             "The shape of an entry.")
      .def_property_readonly("tensor_dtype", &RemoteBuffer::tensor_dtype, "The dtype of an entry.")
      .def_property("entries", &RemoteBuffer::entries, located(&RemoteBuffer::set_entries),
                    "The number of tensors that it holds.")
      .def_property("meta_shape", tupled(&RemoteBuffer::meta_shape),
                    located(&RemoteBuffer::set_meta_shape),
                    "That of the tensors loaded from it: the shape of the whole, for shards.")
      .def("set_remote_buffer_info", located(&RemoteBuffer::set_remote_buffer_info),
           "tensor_dtype"_a, "tensor_shape"_a, "entries"_a,
           "Sets all three. The dtype and shape cannot change once an op or a variable uses it.")
      .def("validate_tensor_matches_buffer", located(&RemoteBuffer::validate_tensor_matches_buffer),
           "t"_a, "num_shards"_a = 1,
           "Raises ValueError unless `t`, or else each of its shards, is what an entry holds.")
      .def("__repr__", &repr);

  core.def("remote_buffer", located(&remote_buffer), "tensor_shape"_a, "tensor_dtype"_a,
           "entries"_a = 1, "A new RemoteBuffer of the current graph's Ir.");
  core.def(
      "replica_sharded_buffer",
      [](const Shape& shape, DType dtype, const std::optional<ReplicaGrouping>& grouping,
         std::optional<std::int64_t> shard_over, std::int64_t entries) {
        return replica_sharded_buffer(shape, dtype, {grouping, shard_over, entries}, caller());
      },
      "shape"_a, "dtype"_a, "replica_grouping"_a = py::none(), "shard_over"_a = py::none(),
      "entries"_a = 1,
      "A buffer whose entries each hold one shard of a variable whose host data has `shape`.\n\n"
      "`shard_over` is the number of shards. It must divide the size of a group, its default.");
}

}  // namespace abele::python
