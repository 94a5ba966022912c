#include "frontend/python/session_base.h"

namespace abele::python {

void bind_session_parts(py::module_& core) {
  bind_profile(core);
  declare<py::class_<BoundStep>>(core, "Step", "A program tied to arrays by `Session.bind`.")
      .def(
          "run",
          [](const BoundStep& self) {
            run_interruptibly([&](const StopCondition& stop) { self.step.run(stop, kLater); });
          },
          "Runs on the present contents of the input arrays, and fills the output arrays.");
}

py::dict stats_of(const SessionBase& session) {
  const SessionStats stats = without_gil([&] { return session.stats(); });
  return py::dict("kernels"_a = stats.kernels, "compiled_kernels"_a = stats.compiled_kernels,
                  "arena_bytes"_a = stats.arena_bytes, "remote_bytes"_a = stats.remote_bytes,
                  "code_loads"_a = stats.code_loads, "peak_code_bytes"_a = stats.peak_code_bytes,
                  "uploads"_a = stats.uploads, "downloads"_a = stats.downloads);
}

HostView view_for_variable(DType dtype, py::handle data, std::deque<HostArray>& converted) {
  // Lists, and much of NumPy, give 64 bits unasked, which `variable` would have narrowed too.
  const HostView view = host_view("write_variable_data", data);
  const bool narrows = view.dtype() != dtype && downcast(view.dtype()) == dtype;
  return narrows ? HostView(converted.emplace_back(view, dtype)) : view;
}

}  // namespace abele::python
