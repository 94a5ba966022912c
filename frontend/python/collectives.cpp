// The ops that reach beyond one replica's memory: collectives, and remote loads and stores.

#include "abele/ops/collectives.h"

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "abele/ops/remote.h"
#include "frontend/python/binding.h"

namespace abele::python {
namespace {

namespace collectives = ops::collectives;

using Group = std::optional<ReplicaGrouping>;

/// A grouping is easily passed in this place, which comes before its own.
std::int64_t gather_axis(const py::object& axis) {
  py::detail::make_caster<std::int64_t> caster;
  if (PyIndex_Check(axis.ptr()) == 0 || !caster.load(axis, /*convert=*/false)) {
    fail<ValueError>("replicated_all_gather",
                     "axis must be an int of 64 bits, not " + type_name(axis) +
                         (py::isinstance<ReplicaGrouping>(axis) ? "; pass it as group=" : ""));
  }
  return caster;
}

void bind_reductions(py::module_& m) {
  const auto def_all_reduce =
      [&](const char* name, decltype(&collectives::replicated_all_reduce) reduce, const char* doc) {
        m.def(
            name,
            [reduce](const Tensor& t, const std::string& op, const Group& group) {
              return reduce(t, {op, group}, caller());
            },
            "t"_a, "op"_a = "add", "group"_a = py::none(), doc);
      };
  def_all_reduce("replicated_all_reduce", collectives::replicated_all_reduce,
                 "The reduction of the members' `t`, element by element.");
  def_all_reduce("replicated_all_reduce_", collectives::replicated_all_reduce_,
                 "As `replicated_all_reduce`, in place.");
  m.def(
      "replicated_reduce_scatter",
      [](const Tensor& t, const std::string& op, const Group& group, bool is_shard) {
        return collectives::replicated_reduce_scatter(t, {op, group, is_shard}, caller());
      },
      "t"_a, "op"_a = "add", "group"_a = py::none(),
      "configure_output_for_replicated_tensor_sharding"_a = false,
      "Flattens the reduction, pads it with zeros, and gives member k the k-th of n chunks.\n\n"
      "The flag makes the result a shard, whose `meta_shape` is the shape of `t`.");

  const auto def_local = [&](const char* name, decltype(&collectives::all_reduce) reduce,
                             const char* doc) {
    m.def(name, located(reduce), "ts"_a, py::kw_only(), "op"_a = "add", doc);
  };
  def_local("all_reduce", collectives::all_reduce,
            "Within one replica, a copy of the reduction of `ts` for each of them.");
  def_local("all_reduce_identical_inputs", collectives::all_reduce_identical_inputs,
            "Copies of `ts`, with the gradient of `all_reduce`.");
  def_local("all_reduce_identical_grad_inputs", collectives::all_reduce_identical_grad_inputs,
            "`all_reduce`, with the gradient of copies of `ts`.");
}

void bind_slices_and_gather(py::module_& m) {
  m.def("replica_sharded_slice", located(collectives::replica_sharded_slice), "t"_a,
        "group"_a = py::none(),
        "Member k's shard of its own `t`: the k-th of n chunks, once flattened and padded.\n\n"
        "Its gradient is that of `replicated_slice`.");
  m.def(
      "replicated_slice",
      [](const Tensor& t, std::int64_t axis, const Group& group) {
        return collectives::replicated_slice(t, {axis, group}, caller());
      },
      "t"_a, "axis"_a = 0, "group"_a = py::none(),
      "On member k, the k-th of n equal parts of its own `t`. An axis of length n is dropped.\n\n"
      "The members are taken to hold the same `t`, so the gradient is gathered from them all.");
  m.def(
      "replicated_all_gather",
      [](const Tensor& t, const py::object& axis, const Group& group,
         const std::string& output_shape) {
        return collectives::replicated_all_gather(t, {gather_axis(axis), group, output_shape},
                                                  caller());
      },
      "t"_a, "axis"_a = 0, "group"_a = py::none(), "output_shape"_a = "auto",
      "Every member's `t`, in the order of their ranks.\n\n"
      "An `output_shape` of 'concat' joins them along `axis`, and 'new_axis' along a new first\n"
      "one. 'meta_shape' restores what was cut into shards. 'auto' is that if `t` has a\n"
      "`meta_shape`, and otherwise 'concat'.");
}

void bind_exchanges(py::module_& m) {
  m.def(
      "broadcast",
      [](const Tensor& t, std::int64_t root, const Group& group) {
        return collectives::broadcast(t, {root, group}, caller());
      },
      "t"_a, "root"_a = 0, "group"_a = py::none(), "The `t` of the member whose rank is `root`.");
  m.def(
      "all_to_all",
      [](const Tensor& t, std::int64_t split_axis, std::int64_t concat_axis, const Group& group) {
        return collectives::all_to_all(t, {split_axis, concat_axis, group}, caller());
      },
      "t"_a, "split_axis"_a = 0, "concat_axis"_a = 0, "group"_a = py::none(),
      "Sends the k-th of n equal parts along `split_axis` to member k.\n\n"
      "Each member joins the parts that it gets along `concat_axis`.");
  m.def("permute", located(collectives::permute), "t"_a, "pairs"_a, "group"_a = py::none(),
        "Sends `t` along each (source, target) pair of ranks.\n\n"
        "The targets must differ. A member that is no target gets zeros.");
  m.def("barrier", located(collectives::barrier), "group"_a = py::none(),
        "Waits until every member is here.");
}

void bind_remote_ops(py::module_& ops) {
  ops.def("remote_load", located(ops::remote_load), "remote_buffer"_a, "offset"_a,
          "name"_a = py::none(),
          "A copy of an entry of this replica's buffer, with the buffer's `meta_shape`.\n\n"
          "`offset` is an int, or an integer tensor of one element, which the run checks.");
  ops.def("remote_load_", located(ops::remote_load_), "remote_buffer"_a, "offset"_a, "t"_a,
          "As `remote_load`, but written to `t`.");
  ops.def("remote_store", located(ops::remote_store), "remote_buffer"_a, "offset"_a, "t"_a,
          "Overwrites an entry with `t`. `offset` is as for `remote_load`.");
  ops.def("remote_code_load", located(ops::remote_code_load), "graph"_a,
          "destination"_a = "executable",
          "Loads the code of `graph` here, and has it released after the calls that follow.\n\n"
          "It changes no result, and a call needs no load. The only `destination` is the default.");
}

}  // namespace

void bind_collectives(py::module_& ops, py::module_& module) {
  bind_remote_ops(ops);
  bind_reductions(module);
  bind_slices_and_gather(module);
  bind_exchanges(module);
}

}  // namespace abele::python
