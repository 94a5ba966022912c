// Trees of parameters, and the modes in which they are called.

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "abele/context.h"
#include "abele/nn/gradients.h"
#include "abele/nn/mode.h"
#include "abele/nn/module.h"
#include "frontend/python/open_scopes.h"
#include "frontend/python/session_base.h"
#include "frontend/python/training/bind.h"
#include "frontend/python/training/conversions.h"

namespace abele::python {
namespace {

using nn::Module;
using nn::Parameter;
using Names = std::vector<std::string>;
using Tensors = std::vector<Tensor>;

void add(const Module& self, const std::string& name, py::handle member) {
  if (py::isinstance<Module>(member)) {
    self.add(name, member.cast<Module>(), caller());
  } else {
    self.add(name, member.cast<Parameter>(), caller());
  }
}

void save(const Module& self, const Path& path, const Metadata& metadata,
          std::optional<std::int64_t> max_shard_bytes) {
  const SaveTensorsOptions options{.metadata = metadata, .max_shard_bytes = max_shard_bytes};
  without_gil([&] { self.save(path, options, kLater); });
}

std::pair<Names, Names> load(const Module& self, const py::object& source, bool strict) {
  nn::LoadReport report;
  if (py::hasattr(source, "keys")) {
    TensorFile file;
    for (const auto& [name, data] : entries_of("load", source)) {
      file.tensors.emplace(expect<std::string>("load", "a name", name), host_view("load", data));
    }
    report = self.load(file, {strict}, kLater);
  } else {
    const auto path = expect<Path>("load", "a path or a mapping of arrays", source);
    report = without_gil([&] { return self.load(path, {strict}, kLater); });
  }
  return {report.missing, report.unknown};
}

void enter_mode(bool training, const std::optional<Tensor>& seed, DType compute_dtype) {
  const LocationScope blame(caller());
  OpenScopes<nn::ModeScope>::enter(nn::Mode{training, seed, compute_dtype});
}

Tensors call_block(const std::string& name, const py::function& fn) {
  const nn::BlockScope scope(caller());
  return detail::call_outlined({"call_block", name, caller(), {}, [&](const Tensors& none) {
                                  return fn(none).cast<Tensors>();
                                }});
}

std::pair<Tensors, Tensors> differentiate(const py::function& fn,
                                          const std::vector<Parameter>& parameters) {
  const nn::Differentiated result =
      nn::value_and_grad([&] { return fn(Tensors()).cast<Tensors>(); }, parameters, caller());
  return {result.results, result.gradients};
}

}  // namespace

void bind_modules(py::module_& module) {
  py::class_<Module>(module, "Tree")
      .def(py::init())
      .def("add", &add, "name"_a, "member"_a)
      .def("remove", &Module::remove, "name"_a)
      .def("find", &Module::find, "name"_a)
      .def("has_children", &Module::has_children)
      .def("parameters", &Module::parameters)
      .def("parameters_and_state", &Module::parameters_and_state)
      .def("freeze", located(&Module::freeze), "patterns"_a)
      .def("unfreeze", located(&Module::unfreeze), "patterns"_a)
      .def("save", &save, "path"_a, "metadata"_a, "max_shard_bytes"_a)
      .def("load", &load, "source"_a, "strict"_a);

  module.def("enter_mode", &enter_mode, "training"_a, "seed"_a, "compute_dtype"_a);
  module.def("exit_mode", &OpenScopes<nn::ModeScope>::exit);
  module.def("is_training", &nn::is_training, "Whether layers train, and do not evaluate.");
  module.def("compute_dtype", &nn::compute_dtype, "The dtype in which layers multiply.");
  module.def("to_compute_dtype", located(&nn::to_compute_dtype), "t"_a,
             "`t` in the compute dtype if it is float32, and otherwise as it is.");
  module.def("next_seed", located(&nn::next_seed),
             "A seed for a random op, unlike any other in this mode.");
  module.def("call_block", &call_block, "name"_a, "fn"_a);
  module.def("differentiate", &differentiate, "fn"_a, "parameters"_a);
}

}  // namespace abele::python
