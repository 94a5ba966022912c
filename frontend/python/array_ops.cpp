#include "frontend/python/array_ops.h"

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "abele/ops.h"
#include "frontend/python/binding.h"

namespace abele::python {
namespace {

using Integers = std::vector<std::int64_t>;
using Bounds = ops::SliceOptions::Bounds;
// The list comes first, or an array of one element would pass for an integer.
using OneOrMore = std::variant<Integers, std::int64_t>;
using OptionalBounds = std::optional<std::variant<Bounds, std::int64_t>>;

template <typename List>
List listed(const std::variant<List, std::int64_t>& given) {
  const auto* list = std::get_if<List>(&given);
  return list != nullptr ? *list : List{std::get<std::int64_t>(given)};
}

template <typename List>
List listed(const std::optional<std::variant<List, std::int64_t>>& given) {
  return given ? listed(*given) : List();
}

ops::AxisSelection selection(const std::optional<OneOrMore>& axis) {
  return axis ? ops::AxisSelection(listed(*axis)) : ops::AxisSelection();
}

/// A Python or NumPy scalar.
Number number_in(std::string_view op, const py::object& given) {
  const bool is_array =
      py::hasattr(given, "item") && py::getattr(given, "ndim", py::none()).equal(py::int_(0));
  const std::optional<Number> number = plain_number(is_array ? given.attr("item")() : given);
  if (!number) fail<TypeError>(op, "expected a number, not " + type_name(given));
  return *number;
}

/// NumPy's forms: one width, one pair, or a pair for each axis. A pair may be a single width.
ops::PadWidths widths_in(const std::variant<std::vector<Integers>, Integers, std::int64_t>& given) {
  std::vector<Integers> pairs;
  if (const auto* several = std::get_if<std::vector<Integers>>(&given)) {
    pairs = *several;
  } else if (const auto* one = std::get_if<Integers>(&given)) {
    pairs = {*one};
  } else {
    pairs = {Integers{std::get<std::int64_t>(given)}};
  }
  ops::PadWidths widths;
  for (const Integers& pair : pairs) {
    if (pair.empty() || pair.size() > 2)
      fail<ValueError>("pad", to_string(pair) + " is no pair of widths");
    widths.emplace_back(pair.front(), pair.back());
  }
  return widths;
}

void bind_arithmetic(py::module_& m) {
  m.def("pow", located(ops::pow), "t"_a, "e"_a,
        "t to the power of e. Integers wrap, and a negative power truncates.");
  m.def(
      "clip",
      [](const Tensor& t, const Operand& min, const Operand& max) {
        return ops::clip(t, {min, max}, caller());
      },
      "t"_a, py::arg_v("min", -std::numeric_limits<double>::infinity(), "-1e999"),
      py::arg_v("max", std::numeric_limits<double>::infinity(), "1e999"),
      "`t`, raised to `min` and then lowered to `max`, by default infinite. NaN stays NaN.");
  m.attr("clamp") = m.attr("clip");

  const auto def_increment = [&](const char* name, decltype(&ops::increment_mod) op,
                                 const char* doc) {
    const auto apply = [name, op](const Tensor& t, const py::object& increment,
                                  const py::object& modulus) {
      return op(t, number_in(name, increment), number_in(name, modulus), caller());
    };
    m.def(name, apply, "t"_a, "increment"_a, "modulus"_a, doc);
  };
  def_increment("increment_mod", ops::increment_mod,
                "The `remainder` of t + increment and `modulus`.");
  def_increment("increment_mod_", ops::increment_mod_, "`increment_mod`, overwriting `t`.");

  m.def("cumsum", located(ops::cumsum), "t"_a, "dim"_a = 0, "The running total along `dim`.");
  m.def("histogram", located(ops::histogram), "t"_a, "levels"_a, "absolute_of_input"_a,
        "The uint32 counts below the first level, from each level to the next, and from the last "
        "on.");
  m.def(
      "einsum",
      [](const std::string& equation, const py::args& operands) {
        std::vector<Tensor> tensors;
        for (const py::handle t : operands)
          tensors.push_back(expect<Tensor>("einsum", "a Tensor", t));
        return ops::einsum(equation, tensors, caller());
      },
      "equation"_a,
      "A sum of products in NumPy's notation, contracted in pairs from left to right.");
}

void bind_orders(py::module_& m) {
  const auto def_arg = [&](const char* name, decltype(&ops::argmax) op, const char* doc) {
    const auto apply = [op](const Tensor& t, std::int64_t dim, bool keepdim) {
      return op(t, {dim, keepdim}, caller());
    };
    m.def(name, apply, "t"_a, "dim"_a = 0, "keepdim"_a = false, doc);
  };
  def_arg("argmax", ops::argmax, "The int32 index of the first NaN, or else of the first maximum.");
  def_arg("argmin", ops::argmin, "The int32 index of the first NaN, or else of the first minimum.");
  m.def("sort", located(ops::sort), "t"_a, "axis"_a = -1, "In rising order, with NaN last.");
  m.def("argsort", located(ops::argsort), "t"_a, "axis"_a = -1,
        "The int32 indices that `sort` takes. Equal elements keep their order.");
  m.def(
      "topk",
      [](const Tensor& t, std::int64_t k, std::int64_t axis, bool largest, bool sorted) {
        return ops::topk(t, k, {axis, largest, sorted}, caller());
      },
      "t"_a, "k"_a, "axis"_a, "largest"_a, "sorted"_a,
      "The `k` largest or least values along `axis`, in order, and their int32 indices.");
}

void bind_slices(py::module_& m) {
  const auto def_slice = [&](const char* name, decltype(&ops::slice) op, const char* doc) {
    const auto apply = [op](const Tensor& t, const OptionalBounds& start,
                            const OptionalBounds& stop, const OptionalBounds& step,
                            const std::optional<OneOrMore>& axis) {
      return op(t, {listed(start), listed(stop), listed(step), listed(axis)}, caller());
    };
    m.def(name, apply, "t"_a, "start"_a = py::none(), "stop"_a = py::none(), "step"_a = py::none(),
          "axis"_a = py::none(), doc);
  };
  def_slice(
      "slice", ops::slice,
      "A copy of a part, by Python's rules. The arguments are ints or lists of one length.\n\n"
      "By default they are for the leading axes.");
  def_slice("slice_", ops::slice_, "`slice`, as a view of `t`.");
  m.def(
      "subsample",
      [](const Tensor& t, const OneOrMore& strides) {
        return ops::subsample(t, listed(strides), caller());
      },
      "t"_a, "strides"_a, "Every `strides[i]`th element along axis i. Missing strides are 1.");
  m.def(
      "split",
      [](const Tensor& t, const OneOrMore& splits, std::int64_t axis) {
        return std::visit([&](const auto& each) { return ops::split(t, each, axis, caller()); },
                          splits);
      },
      "t"_a, "splits"_a, "axis"_a = 0,
      "Cuts `t` into a number of equal parts, or into parts of a list of sizes.");
  m.def("concat", located(ops::concat), "ts"_a, "axis"_a = 0, "Joins tensors along `axis`.");
  m.def("concat_", located(ops::concat_), "ts"_a, "axis"_a = 0, "`concat`, as a view of `ts`.");
  m.def("stack", located(ops::stack), "ts"_a, "axis"_a = 0, "Joins tensors along a new axis.");
}

void bind_rearrangements(py::module_& m) {
  m.def(
      "squeeze",
      [](const Tensor& t, const std::optional<OneOrMore>& axes) {
        return ops::squeeze(t, selection(axes).axes, caller());
      },
      "t"_a, "axes"_a = py::none(),
      "Drops `axes`, which must have size 1. By default, all that do.");
  m.def(
      "expand_dims",
      [](const Tensor& t, const OneOrMore& axis) {
        return ops::expand_dims(t, listed(axis), caller());
      },
      "t"_a, "axis"_a, "Adds axes of size 1, at these positions of the result.");
  m.def(
      "tile",
      [](const Tensor& t, const OneOrMore& reps) { return ops::tile(t, listed(reps), caller()); },
      "t"_a, "reps"_a,
      "Repeats all of `t` along each axis. The last of `reps` is for the last axis.");
  m.def(
      "flip",
      [](const Tensor& t, const std::optional<OneOrMore>& axis) {
        return ops::flip(t, selection(axis), caller());
      },
      "t"_a, "axis"_a = py::none(), "Reverses the elements along one axis, several, or all.");
  m.def(
      "roll",
      [](const Tensor& t, const OneOrMore& shift, const std::optional<OneOrMore>& axis) {
        return ops::roll(t, listed(shift), selection(axis), caller());
      },
      "t"_a, "shift"_a, "axis"_a = py::none(),
      "Moves elements to higher indices, and the last ones round to the front.");
  m.def(
      "pad",
      [](const Tensor& t,
         const std::variant<std::vector<Integers>, Integers, std::int64_t>& pad_width,
         const py::object& value) {
        return ops::pad(t, widths_in(pad_width), number_in("pad", value), caller());
      },
      "t"_a, "pad_width"_a, "value"_a = 0,
      "Surrounds `t` with `value`. `pad_width` is an int, (before, after), or a pair for each "
      "axis.");
  m.def(
      "arange",
      [](const py::object& start, const py::object& stop, const py::object& step,
         std::optional<DType> dtype) {
        const Number first = number_in("arange", start);
        const ops::ArangeOptions options{number_in("arange", step), dtype};
        return stop.is_none() ? ops::arange(0, first, options, caller())
                              : ops::arange(first, number_in("arange", stop), options, caller());
      },
      "start"_a, "stop"_a = py::none(), "step"_a = 1, "dtype"_a = py::none(),
      "As Python's `range`. By default int32, or float32 if any of the numbers is a float.");
}

void bind_gathers(py::module_& m) {
  const auto def_gather = [&](const char* name, decltype(&ops::gather) op, const char* doc) {
    const auto apply = [op](const Tensor& t, const Tensor& indices, std::int64_t axis, bool zero) {
      return op(t, indices, {axis, zero}, caller());
    };
    m.def(name, apply, "t"_a, "indices"_a, "axis"_a = 0, "zero_OOR"_a = false, doc);
  };
  def_gather(
      "gather", ops::gather,
      "As NumPy's `take`. Indices in [-n, 0) count from the end.\n\n"
      "Any other stray index gives zeros if `zero_OOR`. Otherwise the run raises IndexError,\n"
      "or in a popxl Ir the index is clamped.");
  def_gather("tied_gather", ops::tied_gather, "The same as `gather`.");
  m.def(
      "groupedgather",
      [](const Tensor& t, const Tensor& indices, std::int64_t axis, std::int64_t group_size,
         bool zero) { return ops::groupedgather(t, indices, {axis, group_size, zero}, caller()); },
      "t"_a, "indices"_a, "axis"_a = 0, "group_size"_a = 1, "zero_OOR"_a = false,
      "A `gather` for each index along axis 0 of both operands, unless `axis` is 0.");
  m.def("take_along_axis", located(ops::take_along_axis), "t"_a, "indices"_a, "axis"_a = -1,
        "result[a, j, b] = t[a, indices[a, j, b], b], where j lies along `axis`.");
  m.def("onehot", located(ops::onehot), "t"_a, "num_classes"_a, "values"_a, "axis"_a,
        "Adds `axis`, along which the result is `values[1]` at each index, and else `values[0]`.");
  m.def(
      "dynamic_slice",
      [](const Tensor& t, const Tensor& index, const Axes& axes, const Shape& sizes,
         bool no_overlap) {
        return ops::dynamic_slice(t, index, {axes, sizes, no_overlap}, caller());
      },
      "t"_a, "index"_a, "axes"_a, "sizes"_a, "no_overlap"_a,
      "A slice whose start on each of `axes` is in `index`. One that does not fit makes the run\n"
      "raise IndexError. Gradients are right whatever `no_overlap` promises.");
}

void bind_scatters(py::module_& m) {
  m.def("scatter", located(ops::scatter), "t"_a, "indices"_a, "values"_a, "axis"_a = 0,
        "A copy with values[a, j, b] at [a, indices[a, j, b], b]. Of equal indices the last wins.");
  m.def(
      "scatter_reduce",
      [](const Tensor& data, const Tensor& indices, const std::string& reduction,
         const std::optional<Tensor>& initial_values, std::int64_t axis,
         std::optional<std::int64_t> axis_size, bool broadcast) {
        return ops::scatter_reduce(data, indices, reduction,
                                   {initial_values, axis, axis_size, broadcast}, caller());
      },
      "data"_a, "indices"_a, "reduction"_a, "initial_values"_a = py::none(), "axis"_a = 0,
      "axis_size"_a = py::none(), "enable_index_broadcast"_a = true,
      "Sends `data` to `indices` along `axis`, combining by 'sum', 'min', 'max' or 'none'.\n\n"
      "Without `initial_values` it needs `axis_size`, and an element that receives nothing is 0.");
  const auto def_update = [&](const char* name, decltype(&ops::dynamic_update) op,
                              const char* doc) {
    const auto apply = [op](const Tensor& t, const Tensor& index, const Tensor& t_update,
                            const Axes& axes, const Shape& sizes, bool no_overlap) {
      return op(t, index, t_update, {axes, sizes, no_overlap}, caller());
    };
    m.def(name, apply, "t"_a, "index"_a, "t_update"_a, "axes"_a, "sizes"_a, "no_overlap"_a, doc);
  };
  def_update("dynamic_update", ops::dynamic_update,
             "A copy with `t_update` in place of what `dynamic_slice` would take.");
  def_update("dynamic_update_", ops::dynamic_update_, "`dynamic_update`, overwriting `t`.");
}

}  // namespace

void bind_array_ops(py::module_& ops) {
  bind_arithmetic(ops);
  bind_orders(ops);
  bind_slices(ops);
  bind_rearrangements(ops);
  bind_gathers(ops);
  bind_scatters(ops);
}

}  // namespace abele::python
