#include "frontend/python/profile.h"

#include <filesystem>
#include <utility>

#include <pybind11/stl/filesystem.h>

#include "frontend/python/binding.h"
#include "frontend/python/gil.h"

namespace abele::python {
namespace {

py::list rows(const ProfileBlock& block) {
  py::list list;
  for (const ProfileRow& row : block.result().rows) {
    list.append(py::dict("name"_a = row.name, "kind"_a = row.kind, "location"_a = row.location,
                         "calls"_a = row.calls, "seconds"_a = row.seconds, "flops"_a = row.flops,
                         "bytes"_a = row.bytes));
  }
  return list;
}

}  // namespace

// NOLINTNEXTLINE(bugprone-exception-escape): leaving a failed block prints and saves nothing.
ProfileBlock::~ProfileBlock() { exit(/*failed=*/true); }

void ProfileBlock::enter() {
  const WithoutGil released;
  const std::scoped_lock lock(mutex_);
  if (!session_) throw RuntimeError("profile: it can be entered only once");
  // Python's own standard output gets the table, since a notebook shows no other.
  scope_ = std::make_unique<ProfileScope>(
      *session_, ProfileOptions{.print_table = false, .max_events = options_.max_events},
      Location("", 0));
  session_.reset();
}

void ProfileBlock::exit(bool failed) {
  {
    const WithoutGil released;
    const std::scoped_lock lock(mutex_);
    if (!scope_) return;
    scope_->exit();
    result_ = std::exchange(scope_, nullptr)->result();
  }
  if (failed) return;
  if (options_.print_table) py::print(result_.table());
  if (options_.trace) result_.save_trace(*options_.trace);
}

Profile ProfileBlock::result() const {
  const WithoutGil released;
  const std::scoped_lock lock(mutex_);
  return scope_ ? scope_->result() : result_;
}

void bind_profile(py::module_& core) {
  declare<py::class_<ProfileBlock>>(
      core, "Profile",
      "Where the time of the runs in a `with session.profile()` went. `str` gives the table.")
      .def(
          "__enter__",
          [](ProfileBlock& self) {
            self.enter();
            return &self;
          },
          py::return_value_policy::reference)
      .def("__exit__", [](ProfileBlock& self, py::handle error_type,
                          const py::args&) { self.exit(!error_type.is_none()); })
      .def("__str__", [](const ProfileBlock& self) { return self.result().table(); })
      .def_property_readonly(
          "rows", &rows,
          "A dict for each kernel, library call, copy and collective, the slowest first.\n\n"
          "It has `name`, `kind`, `location` and `calls`, and the sums over those calls of\n"
          "`seconds`, `flops` and `bytes`.")
      .def_property_readonly(
          "runs", [](const ProfileBlock& self) { return self.result().runs; },
          "The number of runs.")
      .def_property_readonly(
          "seconds", [](const ProfileBlock& self) { return self.result().seconds; },
          "The time of the runs, summed over the replicas of this process.")
      .def(
          "save_trace",
          [](const ProfileBlock& self, const std::filesystem::path& path) {
            self.result().save_trace(path);
          },
          "path"_a, "Writes a Chrome trace, which Perfetto and chrome://tracing show.");
}

}  // namespace abele::python
