// The functions that make variables, and what only variables have.

#include <optional>
#include <string>

#include "abele/remote_variable.h"
#include "frontend/python/binding.h"
#include "frontend/python/memmap.h"

namespace abele::python {
namespace {

using Name = std::optional<std::string>;
using Grouping = std::optional<ReplicaGrouping>;
using RemoteVariableFunction = Tensor (*)(const InitialValue&, const RemoteBuffer&, std::int64_t,
                                          const VariableOptions&, Location);

constexpr const char* kOnePerGroup = "one_per_group";
constexpr const char* kAllReplicas = "all_replicas";

RetrievalMode retrieval_mode(std::string_view op, const Name& mode) {
  if (!mode || mode == kOnePerGroup) return RetrievalMode::one_per_group;
  if (mode == kAllReplicas) return RetrievalMode::all_replicas;
  fail<ValueError>(op,
                   "retrieval_mode must be 'one_per_group' or 'all_replicas', got '" + *mode + "'");
}

/// The variable that `make` gives for `data`.
Tensor variable_of(std::string_view op, py::handle data, const VariableMaker& make) {
  if (is_memmap(data)) return memmap_variable(op, data, make);
  const std::optional<Number> number = plain_number(data);
  return number ? make(*number) : make(host_view(op, data));
}

void bind_properties() {
  py::reinterpret_borrow<InternedClass<Variable, Tensor>>(py::type::of<Variable>())
      .def_property_readonly("replica_grouping", located(&Tensor::replica_grouping),
                             "The groups of replicas that start with one value each.")
      .def_property_readonly(
          "retrieval_mode",
          [](const Tensor& t) {
            return t.retrieval_mode() == RetrievalMode::all_replicas ? kAllReplicas : kOnePerGroup;
          },
          "Whose values the host reads: 'one_per_group' or 'all_replicas'.")
      .def_property_readonly(
          "shape_on_replica", [](const Tensor& t) { return to_tuple(t.shape_on_replica()); },
          "The shape of one group's value.")
      .def_property_readonly(
          "shape_on_host", [](const Tensor& t) { return to_tuple(t.shape_on_host()); },
          "The shape of its data, which has a leading axis if there are several groups.");
}

void bind_resident_variable(py::module_& core) {
  static constexpr const char* kOp = "variable";
  core.def(
      kOp,
      [](py::handle data, std::optional<DType> dtype, const Name& name, bool downcast,
         const Grouping& grouping, const Name& mode, std::optional<int> log2_scale,
         std::optional<bool> nan_on_overflow) {
        const VariableOptions options{
            dtype,      name,           downcast, grouping, {}, retrieval_mode(kOp, mode),
            log2_scale, nan_on_overflow};
        return variable_of(kOp, data, [&](const InitialValue& value) {
          return detail::resident_variable(value, options, caller());
        });
      },
      "data"_a, "dtype"_a = py::none(), "name"_a = py::none(), "downcast"_a = true,
      "replica_grouping"_a = py::none(), "retrieval_mode"_a = py::none(),
      "log2_scale"_a = py::none(), "nan_on_overflow"_a = py::none(),
      "State that starts as a copy of `data`. Make it in a top-level graph.\n\n"
      "An `np.memmap` is not copied: each download fills it and flushes it.\n"
      "Unless `dtype` is given, `downcast` narrows 64-bit data to 32 bits.\n"
      "If `replica_grouping` has several groups, the first axis of `data` counts them.\n"
      "The host reads each group's first replica, or with 'all_replicas' every replica.\n"
      "`log2_scale` and `nan_on_overflow` are for a float8 `dtype`: see `fp8_utils`.");
}

void bind_remote_variable(py::module_& core, const char* op, RemoteVariableFunction function,
                          const char* doc) {
  core.def(
      op,
      [op, function](py::handle data, const RemoteBuffer& buffer, std::int64_t offset,
                     std::optional<DType> dtype, const Name& name, bool downcast,
                     const Grouping& grouping, const Name& mode, std::optional<int> log2_scale,
                     std::optional<bool> nan_on_overflow) {
        const VariableOptions options{
            dtype,      name,           downcast, grouping, {}, retrieval_mode(op, mode),
            log2_scale, nan_on_overflow};
        return variable_of(op, data, [&](const InitialValue& value) {
          return function(value, buffer, offset, options, caller());
        });
      },
      "data"_a, "remote_buffer"_a, "offset"_a = 0, "dtype"_a = py::none(), "name"_a = py::none(),
      "downcast"_a = true, "replica_grouping"_a = py::none(), "retrieval_mode"_a = kOnePerGroup,
      "log2_scale"_a = py::none(), "nan_on_overflow"_a = py::none(), doc);
}

void bind_sharded_variable(py::module_& core) {
  static constexpr const char* kOp = "replica_sharded_variable";
  core.def(
      kOp,
      [](py::handle data, std::optional<DType> dtype, const Name& name, bool downcast,
         const Grouping& grouping, std::optional<std::int64_t> shard_over, const Name& mode,
         std::optional<int> log2_scale, std::optional<bool> nan_on_overflow) {
        const VariableOptions options{dtype,      name,           downcast,
                                      grouping,   shard_over,     retrieval_mode(kOp, mode),
                                      log2_scale, nan_on_overflow};
        std::optional<Tensor> shard;
        const Tensor handle = variable_of(kOp, data, [&](const InitialValue& value) {
          const ShardedVariable made = replica_sharded_variable(value, options, caller());
          shard = made.shard;
          return made.handle;
        });
        return py::make_tuple(handle, shard);
      },
      "data"_a, "dtype"_a = py::none(), "name"_a = py::none(), "downcast"_a = true,
      "replica_grouping"_a = py::none(), "shard_over"_a = py::none(),
      "retrieval_mode"_a = kOnePerGroup, "log2_scale"_a = py::none(),
      "nan_on_overflow"_a = py::none(),
      "A variable of which each replica keeps one shard, as `(handle, shard)`.\n\n"
      "A Session reads and writes the whole through the handle. Ops take the shard, and writes to\n"
      "it last. A group's value is flattened, padded with zeros and cut into `shard_over` parts,\n"
      "by default one for each member. Member k holds part `k % shard_over`.");
}

}  // namespace

void bind_variables(py::module_& core) {
  bind_properties();
  bind_resident_variable(core);
  bind_remote_variable(
      core, "remote_variable", &remote_variable,
      "A variable in entry `offset` of the buffer, whose dtype and number of elements it has.\n\n"
      "The result is a handle for a Session's reads and writes. Graphs use `ops.remote_load` and\n"
      "`ops.remote_store`. For the other parameters, see `variable`.");
  bind_remote_variable(core, "remote_replica_sharded_variable", &remote_replica_sharded_variable,
                       "As `remote_variable`, but each replica's entry holds one shard.\n\n"
                       "The buffer gains a `meta_shape`. Unless `replica_sharded_buffer` made it, "
                       "the shards are the\n"
                       "fewest that fit its entries and divide a group.");
  bind_sharded_variable(core);
}

}  // namespace abele::python
