// Trees of parameters, and the modes in which they are called.

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "abele/context.h"
#include "abele/nn.h"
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

std::pair<Names, Names> load(const Module& self, const py::object& source, bool strict,
                             bool keep_dtypes, bool mmap) {
  nn::LoadReport report;
  if (py::hasattr(source, "keys")) {
    TensorFile file;
    for (const auto& [name, data] : entries_of("load", source)) {
      file.tensors.emplace(expect<std::string>("load", "a name", name), host_view("load", data));
    }
    report = self.load(file, {strict, keep_dtypes, mmap}, kLater);
  } else {
    const auto path = expect<Path>("load", "a path or a mapping of arrays", source);
    report = without_gil([&] { return self.load(path, {strict, keep_dtypes, mmap}, kLater); });
  }
  return {report.missing, report.unknown};
}

void add_lora(const Module& model, const Names& targets, const py::dict& given) {
  nn::LoraOptions options;
  Fields("add_lora", given)
      .read("r", options.r)
      .read("alpha", options.alpha)
      .read("dropout", options.dropout)
      .read("rslora", options.rslora)
      .read("quick", options.quick);
  nn::add_lora(model, targets, options, caller());
}

py::list adapters_in(const Module& model) {
  py::list adapters;
  for (const auto& [path, a, b, scale] : nn::adapters_in(model))
    adapters.append(py::make_tuple(path, a, b, scale));
  return adapters;
}

void enter_mode(std::optional<bool> training, const std::optional<Tensor>& seed,
                std::optional<DType> compute_dtype) {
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
      .def("select", located(&Module::select), "patterns"_a)
      .def("cast", located(&Module::cast), "dtype"_a, "patterns"_a)
      .def("save", &save, "path"_a, "metadata"_a, "max_shard_bytes"_a)
      .def("load", &load, "source"_a, "strict"_a, "keep_dtypes"_a, "mmap"_a);

  module.def("add_lora", &add_lora, "model"_a, "targets"_a, "options"_a);
  module.def("adapters_in", &adapters_in, "model"_a);
  module.def(
      "merge_lora",
      [](const Module& model, const std::string& device) {
        without_gil([&] { nn::merge_lora(model, {device}, kLater); });
      },
      "model"_a, "device"_a);
  module.def(
      "quantise",
      [](const Module& model, const Names& targets, DType dtype, const std::string& device) {
        without_gil([&] { nn::quantise(model, targets, dtype, {device}, kLater); });
      },
      "model"_a, "targets"_a, "dtype"_a, "device"_a);

  module.def("enter_mode", &enter_mode, "training"_a, "seed"_a, "compute_dtype"_a);
  module.def("exit_mode", &OpenScopes<nn::ModeScope>::exit);
  module.def("is_training", &nn::is_training, "Whether layers train, and do not evaluate.");
  module.def("compute_dtype", &nn::compute_dtype, "The dtype in which layers multiply.");
  module.def(
      "to_compute_dtype", located(&nn::to_compute_dtype), "t"_a,
      "`t` in the compute dtype if it holds floats of up to 32 bits, and otherwise as it is.");
  module.def("next_seed", located(&nn::next_seed),
             "A seed for a random op, unlike any other in this mode.");
  module.def("call_block", &call_block, "name"_a, "fn"_a);
  module.def("differentiate", &differentiate, "fn"_a, "parameters"_a);
}

}  // namespace abele::python
