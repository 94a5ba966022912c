#include "abele/loaded_session.h"

#include <algorithm>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "frontend/python/binding.h"
#include "frontend/python/gil.h"
#include "frontend/python/session_base.h"

namespace abele::python {
namespace {

using Loaded = Scoped<LoadedSession>;

struct Names {
  static std::string stream(std::string_view op, py::handle key) {
    return expect<std::string>(op, "the name of a stream", key);
  }
  static std::string input(std::string_view op, py::handle key) { return stream(op, key); }
  static std::string output(std::string_view op, py::handle key) { return stream(op, key); }

  static ProgramName program(std::string_view op, py::handle program) {
    if (program.is_none()) return std::nullopt;
    return expect<std::string>(op, "the name of a program", program);
  }

  static std::string variable(std::string_view op, py::handle key) {
    return expect<std::string>(op, "the name of a variable", key);
  }
};

LoadedSession load_from(py::handle source, const SessionOptions& options) {
  if (PyObject_CheckBuffer(source.ptr()) == 0) {
    const auto path = expect<Path>("load", "a path or bytes", source);
    return without_gil([&] { return load(path, options, kLater); });
  }
  Py_buffer buffer;
  if (PyObject_GetBuffer(source.ptr(), &buffer, PyBUF_SIMPLE) != 0) throw py::error_already_set();
  const absl::Cleanup release = [&] { PyBuffer_Release(&buffer); };
  const std::span contents(static_cast<const std::byte*>(buffer.buf), buffer.len);
  return without_gil([&] { return load(contents, options, kLater); });
}

std::unique_ptr<Loaded> create(py::handle source, const std::optional<std::string>& device,
                               std::optional<int> threads, const std::optional<Path>& cache_dir,
                               const std::optional<std::string>& target, bool allow_tf32,
                               bool weights_to_host_on_exit,
                               std::optional<double> collective_timeout, bool attach,
                               const std::optional<Path>& remote_dir) {
  return std::make_unique<Loaded>(
      load_from(source, {device, threads, cache_dir, target, allow_tf32, weights_to_host_on_exit,
                         collective_timeout, attach, remote_dir}));
}

/// A dict from each row's name to an instance of a class in `abele._listings`.
template <typename Row, typename Fields>
py::dict listing(const std::vector<Row>& rows, const char* class_name, const Fields& fields_of) {
  const py::object type = py::module_::import("abele._listings").attr(class_name);
  py::dict entries;
  for (const Row& row : rows) entries[py::cast(row.name)] = type(*fields_of(row));
  return entries;
}

py::dict programs(const Loaded& session) {
  return listing(session.programs(), "ProgramInfo", [](const ProgramInfo& program) {
    return py::make_tuple(to_tuple(program.inputs), to_tuple(program.outputs),
                          program.writes_variables);
  });
}

py::dict streams(const Loaded& session) {
  return listing(session.streams(), "StreamInfo", [](const StreamInfo& stream) {
    return py::make_tuple(to_tuple(stream.shape), stream.dtype, stream.is_input);
  });
}

py::dict variables(const Loaded& session) {
  return listing(session.variables(), "VariableInfo", [](const VariableInfo& variable) {
    return py::make_tuple(to_tuple(variable.shape), variable.dtype, variable.is_remote);
  });
}

py::dict get_tensors_data(const Loaded& session, const py::iterable& variables) {
  constexpr std::string_view kOp = "get_tensors_data";
  if (py::isinstance<py::str>(variables)) fail<TypeError>(kOp, "expected several names, not a str");
  std::vector<std::string> names;
  for (const py::handle name : variables) names.push_back(Names::variable(kOp, name));
  NamedArrays values;
  run_interruptibly(
      [&](const StopCondition& stop) { values = session.get_tensors_data(names, stop, kLater); });
  py::dict arrays;
  for (const std::string& name : names) {
    if (auto value = values.extract(name)) {
      arrays[py::cast(name)] = to_numpy(std::move(value.mapped()));
    }
  }
  return arrays;
}

py::object get_tensor_data(const Loaded& session, const py::str& variable) {
  return get_tensors_data(session, py::make_tuple(variable))[variable];
}

void write_variables_data(const Loaded& session, const py::object& variables) {
  constexpr std::string_view kOp = "write_variable_data";
  std::deque<HostArray> converted;
  std::vector<std::pair<std::string, HostView>> writes;
  for (const auto [key, data] : entries_of(kOp, variables)) {
    const std::string name = Names::variable(kOp, key);
    const auto known = std::ranges::find(session.variables(), name, &VariableInfo::name);
    if (const std::optional<Number> number = plain_number(data)) {
      writes.emplace_back(name, converted.emplace_back(session.array_for(name, *number, kLater)));
    } else if (known != session.variables().end()) {
      writes.emplace_back(name, view_for_variable(known->dtype, data, converted));
    } else {
      // The write refuses it, and lists the names that there are.
      writes.emplace_back(name, host_view(kOp, data));
    }
  }
  without_gil([&] { session.write_variables_data(writes, kLater); });
}

void write_variable_data(const Loaded& session, const py::str& variable, py::handle data) {
  py::dict variables;
  variables[variable] = data;
  write_variables_data(session, variables);
}

}  // namespace

void bind_loaded_session(py::module_& core) {
  auto session = declare<py::class_<Loaded>>(
      core, "LoadedSession",
      "What `abele.load` gives: a Session whose streams, programs and variables go by name.",
      py::dynamic_attr());
  session
      .def_property_readonly("programs", &programs,
                             "A ProgramInfo for each name. The main program comes first.")
      .def_property_readonly("streams", &streams, "A StreamInfo for each name.")
      .def_property_readonly("variables", &variables, "A VariableInfo for each name.")
      .def_property_readonly(
          "target", [](const Loaded& self) { return self.target(); },
          "What it was compiled for, such as 'x86-64-v3' or 'sm_90'.")
      .def_property_readonly(
          "replication_factor", [](const Loaded& self) { return self.replication().total; },
          "The number of replicas in all processes.")
      .def_property_readonly(
          "instance_replication_factor",
          [](const Loaded& self) { return self.replication().local; },
          "The number of replicas in this process.")
      .def("get_tensor_data", &get_tensor_data, "tensor"_a,
           "A copy of the present value of a variable.")
      .def("get_tensors_data", &get_tensors_data, "tensors"_a, "`get_tensor_data` for several.")
      .def("write_variable_data", &write_variable_data, "tensor"_a, "data"_a,
           "Sets a variable, on the host and, if attached, on the device.")
      .def("write_variables_data", &write_variables_data, "tensors"_a,
           "Sets each variable in a mapping. On an error, none is written.");
  bind_session_base<Names>(session);

  core.def("load", &create, "source"_a, "device"_a = py::none(), "threads"_a = py::none(),
           "cache_dir"_a = py::none(), "target"_a = py::none(), "allow_tf32"_a = false,
           "weights_to_host_on_exit"_a = true, "collective_timeout"_a = py::none(),
           "attach"_a = true, "remote_dir"_a = py::none(),
           "Opens what `session.save` exported, from a path or from the file's bytes.\n\n"
           "An export holds machine code, so trust it as you would a program. The options are a\n"
           "Session's. `device` defaults to the kind that it was compiled for. Nothing is\n"
           "compiled, so `cache_dir` and `allow_tf32` have no effect, and a `target` must be that\n"
           "of the export.");
}

}  // namespace abele::python
