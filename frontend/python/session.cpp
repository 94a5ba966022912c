#include "abele/session.h"

#include <cstring>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "frontend/python/binding.h"
#include "frontend/python/gil.h"
#include "frontend/python/memmap.h"
#include "frontend/python/session_base.h"

namespace abele::python {
namespace {

using ScopedSession = Scoped<Session>;

struct Handles {
  static HostToDeviceStream input(std::string_view op, py::handle key) {
    return expect<HostToDeviceStream>(op, "a HostToDeviceStream as a key", key);
  }

  static DeviceToHostStream output(std::string_view op, py::handle key) {
    return expect<DeviceToHostStream>(op, "a DeviceToHostStream as a key", key);
  }

  static Stream stream(std::string_view op, py::handle stream) {
    if (py::isinstance<HostToDeviceStream>(stream)) return stream.cast<HostToDeviceStream>();
    return expect<DeviceToHostStream>(op, "a stream", stream);
  }

  static ProgramRef program(std::string_view op, py::handle program) {
    if (program.is_none()) return {};
    if (py::isinstance<Graph>(program)) return program.cast<Graph>();
    return expect<std::string>(op, "a Graph or its name as the program", program);
  }
};

std::unique_ptr<ScopedSession> create(const Ir& ir, const std::string& device,
                                      std::optional<int> threads,
                                      const std::optional<Path>& cache_dir,
                                      const std::optional<std::string>& target, bool allow_tf32,
                                      bool weights_to_host_on_exit,
                                      std::optional<double> collective_timeout, bool attach,
                                      const std::optional<Path>& remote_dir) {
  const SessionOptions options{
      device, threads,   cache_dir, target, allow_tf32, weights_to_host_on_exit, collective_timeout,
      attach, remote_dir};
  return std::make_unique<ScopedSession>(without_gil([&] { return Session(ir, options, kLater); }));
}

/// The np.memmap that every download fills, or null.
py::object live_memmap(const Tensor& tensor) {
  const py::object memmap = memmap_of(tensor);
  return memmap && py::reinterpret_borrow<py::array>(memmap).writeable() ? memmap : py::object();
}

py::object value_to_python(const Tensor& tensor, HostArray value) {
  // A read-only file cannot follow the runs that write its variable.
  if (const py::object memmap = memmap_of(tensor)) {
    const auto file = py::reinterpret_borrow<py::array>(memmap);
    if (value.size() == 0 || std::memcmp(file.data(), value.data(), value.byte_size()) == 0) {
      return memmap;
    }
  }
  return to_numpy(std::move(value));
}

py::dict get_tensors_data(const ScopedSession& session, const py::iterable& tensors) {
  py::dict arrays;
  std::vector<Tensor> wanted;
  std::vector<Tensor> copied;
  for (const py::handle t : tensors) {
    const auto tensor = expect<Tensor>("get_tensors_data", "a Tensor", t);
    const py::object memmap = live_memmap(tensor);
    wanted.push_back(tensor);
    if (!memmap) copied.push_back(tensor);
    arrays[t] = memmap ? memmap : py::none();
  }
  TensorMap<HostArray> values;
  run_interruptibly([&](const StopCondition& stop) {
    session.refresh(wanted, stop, kLater);
    values = session.get_tensors_data(copied, kLater);
  });
  for (auto& [tensor, value] : values) {
    arrays[py::cast(tensor)] = value_to_python(tensor, std::move(value));
  }
  return arrays;
}

py::object get_tensor_data(const ScopedSession& session, const Tensor& tensor) {
  const py::object key = py::cast(tensor);
  return get_tensors_data(session, py::make_tuple(key))[key];
}

void write_variables_data(const ScopedSession& session, const py::object& tensors) {
  constexpr std::string_view kOp = "write_variable_data";
  std::deque<HostArray> converted;
  std::vector<std::pair<Tensor, HostView>> writes;
  for (const auto [key, data] : entries_of(kOp, tensors)) {
    const auto variable = expect<Tensor>(kOp, "a Variable", key);
    if (const std::optional<Number> number = plain_number(data)) {
      writes.emplace_back(variable,
                          converted.emplace_back(session.array_for(variable, *number, kLater)));
      continue;
    }
    writes.emplace_back(variable, view_for_variable(variable.dtype(), data, converted));
  }
  without_gil([&] { session.write_variables_data(writes, kLater); });
}

void write_variable_data(const ScopedSession& session, const Tensor& tensor, py::handle data) {
  py::dict tensors;
  tensors[py::cast(tensor)] = data;
  write_variables_data(session, tensors);
}

}  // namespace

void bind_session(py::module_& core) {
  bind_session_parts(core);
  bind_loaded_session(core);
  auto session = declare<py::class_<ScopedSession>>(
      core, "Session",
      "A compiled Ir with the state of its variables.\n\n"
      "It starts attached to its device. Leaving the outermost `with session:` downloads the\n"
      "variables and detaches; entering again uploads them. Runs from several threads queue up.",
      py::dynamic_attr());
  session
      .def(py::init(&create), "ir"_a, "device"_a = "cpu", "threads"_a = py::none(),
           "cache_dir"_a = py::none(), "target"_a = py::none(), "allow_tf32"_a = false,
           "weights_to_host_on_exit"_a = true, "collective_timeout"_a = py::none(),
           "attach"_a = true, "remote_dir"_a = py::none(),
           "Compiles `ir` as it is now, for 'cpu', 'cuda', 'cuda:N' or 'reference'.\n\n"
           "`threads` defaults to ABELE_NUM_THREADS or the usable cores, and `target`, such as\n"
           "'x86-64-v3' or 'sm_90', to this machine's. `cache_dir`, a folder for compiled\n"
           "code or 'off', defaults to ABELE_CACHE_DIR or ~/.cache/abele/code.\n"
           "`allow_tf32` lets a GPU round the operands of float32 matmuls and convolutions.\n"
           "`collective_timeout`, the seconds that a replica waits for another, defaults to\n"
           "ABELE_COLLECTIVE_TIMEOUT or 600. Without `attach` it starts detached, and given a\n"
           "`target` then needs no device. Files in `remote_dir` back remote memory.")
      .def_property_readonly(
          "ir", [](const ScopedSession& self) { return self.ir(); },
          "The Ir that it was made from.")
      .def(
          "by_name",
          [](const ScopedSession& self) {
            return std::make_unique<Scoped<LoadedSession>>(self.by_name());
          },
          "This very Session, by the names that its export would have.")
      .def("get_tensor_data", &get_tensor_data, "tensor"_a,
           "A copy of the present value of a variable or a constant, or a variable's np.memmap.")
      .def("get_tensors_data", &get_tensors_data, "tensors"_a, "`get_tensor_data` for several.")
      .def("write_variable_data", &write_variable_data, "tensor"_a, "data"_a,
           "Sets a variable, on the host and, if attached, on the device.")
      .def("write_variables_data", &write_variables_data, "tensors"_a,
           "Sets each variable in a mapping. On an error, none is written.");
  bind_session_base<Handles>(session);
}

}  // namespace abele::python
