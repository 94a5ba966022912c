// The scopes that a thread can be inside, and what they leave on tensors.

#include "abele/context.h"

#include <optional>
#include <string>

#include "frontend/python/binding.h"
#include "frontend/python/open_scopes.h"

namespace abele::python {
namespace {

using detail::Placement;

void bind_scopes(py::module_& core) {
  core.def("_enter_name_scope", &OpenScopes<NameScope>::enter<std::string>, "name"_a);
  core.def("_exit_name_scope", &OpenScopes<NameScope>::exit);
  core.def("_current_name_scopes", [] { return to_tuple(detail::current_name_scopes()); });

  core.def(
      "_enter_placement",
      [](std::int64_t ipu, bool io_tiles) {
        OpenScopes<detail::PlacementScope>::enter(Placement{ipu, io_tiles});
      },
      "ipu"_a, "io_tiles"_a);
  core.def("_exit_placement", &OpenScopes<detail::PlacementScope>::exit);
  core.def("_current_placement", [] {
    const auto [ipu, io_tiles] = detail::current_placement();
    return std::pair(ipu, io_tiles);
  });

  core.def(
      "_enter_sequence",
      [](std::optional<bool> ordered) {
        const SequenceMode mode = ordered == true ? SequenceMode::ordered : SequenceMode::unordered;
        OpenScopes<SequenceScope>::enter(ordered.has_value() ? mode : SequenceMode::pass);
      },
      "ordered"_a);
  core.def("_exit_sequence", &OpenScopes<SequenceScope>::exit);
  core.def("_current_sequence", []() -> py::object {
    const std::optional<SequenceMode> mode = detail::current_sequence_mode();
    if (!mode) return py::none();
    if (mode == SequenceMode::pass) return py::str("pass");
    return py::bool_(mode == SequenceMode::ordered);
  });
}

void bind_placement(py::module_& core) {
  static const py::handle undefined = PyErr_NewExceptionWithDoc(
      "abele.UndefinedValue", "A property that this tensor lacks.", PyExc_Exception, nullptr);
  core.attr("UndefinedValue") = undefined;
  static constexpr auto placement = [](const std::string& property, const Tensor& t) {
    if (const std::optional<Placement> known = detail::placement_of(t)) return *known;
    const std::string problem = property + ": '" + t.id() + "' is a variable or a constant";
    py::set_error(undefined, at_caller(problem + ", which has none").c_str());
    throw py::error_already_set();
  };
  declared<Tensor>()
      .def_property_readonly(
          "ipu", [](const Tensor& t) { return placement("ipu", t).ipu; },
          "The IPU that `popxl.ipu` recorded, by default 0. Variables and constants have none.")
      .def_property_readonly(
          "tile_set",
          [](const Tensor& t) { return placement("tile_set", t).io_tiles ? "io" : "compute"; },
          "'io' if made in `popxl.io_tiles`, else 'compute'. Variables and constants have none.")
      .def_property_readonly(
          "location_info",
          [](const Tensor& t) {
            return py::module_::import("abele._context")
                .attr("LocationInfo")(t.is_remote(), t.is_sharded());
          },
          "Whether it is remote or a shard.")
      .def_property_readonly(
          "in_sync_with_ipu", [](const Tensor&) { return true; },
          "Always true: an Ir holds no copy of what a Session changes.");
}

}  // namespace

void keep_ir_alive(py::handle object, const Ir& ir) {
  const py::object owner = py::cast(ir);
  // The collector sees an attribute, and so frees an Ir whose own attributes lead back here.
  if (py::hasattr(object, "__dict__")) {
    object.attr("_owner") = owner;
  } else {
    py::detail::keep_alive_impl(object, owner);
  }
}

void bind_context(py::module_& core) {
  bind_scopes(core);
  bind_placement(core);
}

}  // namespace abele::python
