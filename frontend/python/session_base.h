#pragma once

#include <concepts>
#include <cstdint>
#include <deque>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <pybind11/stl/filesystem.h>

#include "abele/session_base.h"
#include "frontend/python/binding.h"
#include "frontend/python/gil.h"
#include "frontend/python/profile.h"

// What the bindings of Session and LoadedSession share.
//
// A running thread holds the Session's locks while it asks for the GIL to look for Ctrl-C. So every
// call that may take them, however short, must release the GIL first.
namespace abele::python {

/// Finding the caller's line would slow every step, so an error gets it on its way into Python.
inline const Location kLater("", 0);

/// A Session with the guards of the `with` blocks that it is in.
template <std::derived_from<SessionBase> S>
class Scoped : public S {
 public:
  explicit Scoped(const S& session) : S(session) {}
  Scoped(const Scoped&) = delete;
  Scoped& operator=(const Scoped&) = delete;
  // NOLINTNEXTLINE(bugprone-exception-escape): leaving a failed block downloads nothing.
  ~Scoped() {
    while (!scopes_.empty()) exit_block(/*failed=*/true);
  }

  void enter_block() {
    scopes_.push_back(without_gil([&] { return std::make_unique<SessionScope>(*this, kLater); }));
  }

  void exit_block(bool failed) {
    if (scopes_.empty()) fail<RuntimeError>("__exit__", "the Session was not entered");
    const std::unique_ptr<SessionScope> scope = std::move(scopes_.back());
    scopes_.pop_back();
    if (failed) return without_gil([&] { scope->exit(failed); });
    run_interruptibly([&](const StopCondition& stop) { scope->exit(failed, stop); });
  }

 private:
  std::vector<std::unique_ptr<SessionScope>> scopes_;
};

/// A Step with the arrays that it points into.
struct BoundStep {
  std::vector<py::array> arrays;
  Step step;
};

}  // namespace abele::python

template <typename S>
struct pybind11::detail::type_caster<abele::python::Scoped<S>>
    : abele::python::CheckedCaster<abele::python::Scoped<S>> {};
template <>
struct pybind11::detail::type_caster<abele::python::BoundStep>
    : abele::python::CheckedCaster<abele::python::BoundStep> {};

namespace abele::python {

using Path = std::filesystem::path;

/// Declares Step and Profile.
void bind_session_parts(py::module_& core);
void bind_loaded_session(py::module_& core);

py::dict stats_of(const SessionBase& session);

/// Gives a variable of `dtype` the user's `data`, which is no plain number.
HostView view_for_variable(DType dtype, py::handle data, std::deque<HostArray>& converted);

template <typename S>
void bind_scopes(py::class_<Scoped<S>>& type) {
  type.def(
          "__enter__",
          [](Scoped<S>& self) {
            self.enter_block();
            return &self;
          },
          py::return_value_policy::reference)
      .def("__exit__", [](Scoped<S>& self, py::handle error_type,
                          const py::args&) { self.exit_block(!error_type.is_none()); })
      .def_property_readonly(
          "is_attached", [](const Scoped<S>& self) { return self.is_attached(); },
          "Whether it holds the device, and so can run.")
      .def(
          "weights_from_host",
          [](const Scoped<S>& self) { without_gil([&] { self.weights_from_host(kLater); }); },
          "Uploads every variable.")
      .def(
          "weights_to_host",
          [](const Scoped<S>& self) {
            run_interruptibly(
                [&](const StopCondition& stop) { self.weights_to_host(stop, kLater); });
          },
          "Downloads every variable.");
}

template <typename S>
void bind_reports(py::class_<Scoped<S>>& type) {
  type.def(
          "stats", [](const Scoped<S>& self) { return stats_of(self); },
          "Counts of kernels, memory and transfers.")
      .def(
          "profile",
          [](const Scoped<S>& self, const std::optional<Path>& trace, bool print_table,
             std::int64_t max_events) {
            return std::make_unique<ProfileBlock>(self,
                                                  ProfileOptions{trace, print_table, max_events});
          },
          "trace"_a = py::none(), "print_table"_a = true,
          "max_events"_a = ProfileOptions().max_events,
          "A context manager that times each kernel of the runs inside it.\n\n"
          "Leaving it prints the table, and saves a Chrome trace at the path `trace`, if any.\n"
          "The trace keeps the first `max_events` events, and the table counts all.")
      .def(
          "explain",
          [](const Scoped<S>& self) { return without_gil([&] { return self.explain(kLater); }); },
          "Lists the kernels in order, with what each fused and why fusion stopped there.");
}

template <typename S>
void bind_files(py::class_<Scoped<S>>& type) {
  const auto saver = [](auto method) {
    return [method](const Scoped<S>& self, const Path& path, std::optional<std::int64_t> limit) {
      run_interruptibly([&](const StopCondition& stop) {
        (self.*method)(path, {.max_shard_bytes = limit, .stop = stop}, kLater);
      });
    };
  };
  type.def("save", saver(&SessionBase::save), "path"_a, "max_shard_bytes"_a = py::none(),
           "Exports the programs with the present values of the variables, for `abele.load`.\n\n"
           "Beyond `max_shard_bytes` the arrays go to numbered shards and an index. Whatever\n"
           "happens, `path` then leads to the older export or to the new one.")
      .def("save_variables", saver(&SessionBase::save_variables), "path"_a,
           "max_shard_bytes"_a = py::none(),
           "Writes the variables alone, under their names, as `save_tensors` does.")
      .def(
          "load_variables",
          [](const Scoped<S>& self, const Path& path, bool strict) {
            without_gil([&] { self.load_variables(path, {.strict = strict}, kLater); });
          },
          "path"_a, "strict"_a = true,
          "Sets the variables from a safetensors file or an export. On an error, none is set.\n\n"
          "Without `strict`, the file may lack variables, and may have other tensors.");
}

/// Pairs each key of `arrays`, as `key_of` reads it, with `view(array)`.
template <typename View>
auto stream_views(std::string_view op, const py::object& arrays, const auto& key_of,
                  const View& view) {
  const py::dict entries = entries_of(op, arrays);
  std::vector<std::pair<decltype(key_of(op, {})), decltype(view({}))>> views;
  views.reserve(entries.size());
  for (const auto [stream, data] : entries) views.emplace_back(key_of(op, stream), view(data));
  return views;
}

/// The ways to run. `Keys` reads what stands for an `input`, an `output` and a `program`.
template <typename S, typename Keys>
class Running {
 public:
  static void bind(py::class_<Scoped<S>>& type) {
    type.def("run", &run, "inputs"_a = py::none(), "downcast_inputs"_a = true,
             "program"_a = py::none(),
             "Runs a program once, and returns a new array for each of its output streams.\n\n"
             "`inputs` maps each input stream to host data. Data of another dtype of the same\n"
             "kind is converted straight to the stream's, so `downcast_inputs` has no effect.\n"
             "`program` is a top-level graph or its name, by default the main graph.")
        .def("run_with_outputs", &run_with_outputs, "inputs"_a = py::none(),
             "outputs"_a = py::none(), "downcast_inputs"_a = true, "program"_a = py::none(),
             "As `run`, but fills the arrays in `outputs`.")
        .def("bind", &bind_step, "inputs"_a = py::none(), "outputs"_a = py::none(),
             "program"_a = py::none(),
             "Checks the arrays once, and returns a Step that runs on their contents in place.")
        .def("new_context", &new_context,
             "A Session with the same code and variables but its own scratch, for another thread.")
        .def("create_host_outputs", &create_host_outputs, "program"_a = py::none(),
             "An array of zeros for each output stream of a program.")
        .def("expected_inputs", &expected_inputs, "program"_a = py::none(),
             "The input streams of a program.")
        .def("host_shape", &host_shape, "stream"_a,
             "The stream's shape, behind axes for `num_host_transfers` and this process's "
             "replicas.\n\nAn axis of size 1 is left out.");
  }

 private:
  using Outputs = decltype(std::declval<S>().run());

  static auto input_views(std::string_view op, const py::object& inputs) {
    return stream_views(op, inputs, &Keys::input,
                        [op](py::handle data) { return host_view(op, data); });
  }

  static auto output_views(std::string_view op, const py::object& outputs,
                           std::vector<py::array>& kept) {
    return stream_views(op, outputs, &Keys::output, [&](py::handle data) {
      return mutable_view_of(op, kept.emplace_back(shared_array(op, data)));
    });
  }

  static py::dict to_python(Outputs outputs) {
    py::dict arrays;
    for (auto& [stream, array] : outputs) arrays[py::cast(stream)] = to_numpy(std::move(array));
    return arrays;
  }

  static py::dict run(const Scoped<S>& session, const py::object& inputs, bool /*downcast_inputs*/,
                      py::handle program) {
    const auto views = input_views("run", inputs);
    auto chosen = Keys::program("run", program);
    Outputs outputs;
    run_interruptibly([&](const StopCondition& stop) {
      outputs = session.run(views, {.program = std::move(chosen), .stop = stop}, kLater);
    });
    return to_python(std::move(outputs));
  }

  static void run_with_outputs(const Scoped<S>& session, const py::object& inputs,
                               const py::object& outputs, bool /*downcast_inputs*/,
                               py::handle program) {
    constexpr std::string_view kOp = "run_with_outputs";
    std::vector<py::array> kept;
    const auto sources = input_views(kOp, inputs);
    const auto destinations = output_views(kOp, outputs, kept);
    auto chosen = Keys::program(kOp, program);
    run_interruptibly([&](const StopCondition& stop) {
      session.run_with_outputs(sources, destinations, {.program = std::move(chosen), .stop = stop},
                               kLater);
    });
  }

  static BoundStep bind_step(const Scoped<S>& session, const py::object& inputs,
                             const py::object& outputs, py::handle program) {
    constexpr std::string_view kOp = "bind";
    std::vector<py::array> kept;
    const auto sources = stream_views(kOp, inputs, &Keys::input, [&](py::handle data) {
      return view_of(kOp, kept.emplace_back(shared_array(kOp, data)));
    });
    const auto destinations = output_views(kOp, outputs, kept);
    const auto chosen = Keys::program(kOp, program);
    return {.arrays = std::move(kept), .step = without_gil([&] {
                                         return session.bind(sources, destinations, chosen, kLater);
                                       })};
  }

  static std::unique_ptr<Scoped<S>> new_context(const Scoped<S>& session) {
    return std::make_unique<Scoped<S>>(without_gil([&] { return session.new_context(); }));
  }

  static py::dict create_host_outputs(const Scoped<S>& session, py::handle program) {
    const auto chosen = Keys::program("create_host_outputs", program);
    return to_python(without_gil([&] { return session.create_host_outputs(chosen, kLater); }));
  }

  static py::set expected_inputs(const Scoped<S>& session, py::handle program) {
    const auto chosen = Keys::program("expected_inputs", program);
    return py::cast(without_gil([&] { return session.expected_inputs(chosen, kLater); }));
  }

  static py::tuple host_shape(const Scoped<S>& session, py::handle stream) {
    const auto key = Keys::stream("host_shape", stream);
    return to_tuple(without_gil([&] { return session.host_shape(key, kLater); }));
  }
};

/// Gives `type` all that does not name a variable.
template <typename Keys, typename S>
void bind_session_base(py::class_<Scoped<S>>& type) {
  bind_scopes(type);
  bind_reports(type);
  bind_files(type);
  Running<S, Keys>::bind(type);
}

}  // namespace abele::python
