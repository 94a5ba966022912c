#include <map>
#include <string>
#include <utility>

#include "abele/optim.h"
#include "frontend/python/session_base.h"
#include "frontend/python/training/bind.h"
#include "frontend/python/training/conversions.h"

namespace abele::python {
namespace {

using optim::Optimizer;
using NamedTensors = std::map<std::string, Tensor>;

optim::Options options_in(std::string_view op, const Fields& fields) {
  optim::Options options;
  fields.read("lr", options.lr)
      .read("weight_decay", options.weight_decay)
      .read("max_grad_norm", options.max_grad_norm)
      .read("accumulate", options.accumulate)
      .read("compute_dtype", options.compute_dtype)
      .read("shard_state", options.shard_state)
      .read("remote_state", options.remote_state);
  for (const py::handle each : fields["groups"]) {
    optim::Group& group = options.groups.emplace_back();
    Fields(op, each.attr("__dict__"))
        .read("names", group.names)
        .read("lr", group.lr)
        .read("weight_decay", group.weight_decay);
  }
  if (const py::object given = fields["loss_scaling"]; !given.is_none()) {
    optim::LossScaling& scaling = options.loss_scaling.emplace();
    Fields(op, given.attr("__dict__"))
        .read("initial", scaling.initial)
        .read("growth_interval", scaling.growth_interval);
  }
  if (const py::object given = fields["schedule"]; !given.is_none()) {
    options.schedule = [schedule = share(given)](const Tensor& updates) {
      const py::gil_scoped_acquire gil;
      return expect<Tensor>("minimize", "a Tensor from the schedule", (*schedule)(updates));
    };
  }
  return options;
}

Optimizer sgd(const nn::NamedParameters& parameters, const py::dict& options) {
  const Fields fields("SGD", options);
  optim::SgdOptions own;
  fields.read("momentum", own.momentum).read("nesterov", own.nesterov);
  return optim::SGD(parameters, options_in("SGD", fields), own, caller());
}

Optimizer adamw(const nn::NamedParameters& parameters, const py::dict& options) {
  const Fields fields("AdamW", options);
  optim::AdamOptions own;
  fields.read("betas", own.betas).read("eps", own.eps);
  return optim::AdamW(parameters, options_in("AdamW", fields), own, caller());
}

Optimizer lora_pro(const nn::Module& model, const py::dict& options) {
  const Fields fields("LoraPro", options);
  optim::LoraProOptions own;
  fields.read("form", own.form)
      .read("x_mode", own.x_mode)
      .read("delta", own.delta)
      .read("betas", own.adam.betas)
      .read("eps", own.adam.eps);
  return optim::LoraPro(model, options_in("LoraPro", fields), own, caller());
}

NamedTensors minimize(const Optimizer& self, const py::function& objective,
                      const optim::Batch& batch) {
  return self.minimize(objective_of(objective), batch, caller());
}

py::function to_python(optim::Schedule schedule) {
  return py::cpp_function(std::move(schedule), "updates"_a);
}

template <auto kDecay>
py::function decay(std::int64_t total_steps, std::int64_t warmup_steps, double final_factor) {
  return to_python(kDecay(total_steps, {warmup_steps, final_factor}, caller()));
}

void bind_schedules(py::module_& module) {
  module.def(
      "cosine", &decay<optim::cosine>, "total_steps"_a, "warmup_steps"_a = 0,
      "final_factor"_a = 0.0,
      "Rises to 1 in the warm-up, then falls as a cosine to `final_factor` at `total_steps`.");
  module.def("linear", &decay<optim::linear>, "total_steps"_a, "warmup_steps"_a = 0,
             "final_factor"_a = 0.0, "As `cosine`, but it falls in a straight line.");
  module.def(
      "warmup", [](std::int64_t steps) { return to_python(optim::warmup(steps, caller())); },
      "warmup_steps"_a, "Update k, counted from 1, gets k / warmup_steps, and 1 at most.");
  module.def(
      "step_decay",
      [](std::int64_t steps, double gamma) {
        return to_python(optim::step_decay(steps, gamma, caller()));
      },
      "step_size"_a, "gamma"_a = 0.1, "Multiplies by `gamma` after each `step_size` updates.");
}

}  // namespace

optim::Objective objective_of(const py::function& fn) {
  return [fn = share(fn)](const optim::Batch& batch) {
    const py::gil_scoped_acquire gil;
    optim::Figures figures;
    figures.merge((*fn)(batch).cast<NamedTensors>());
    return figures;
  };
}

void bind_optimizers(py::module_& module) {
  py::class_<Optimizer>(module, "Optimizer")
      .def("minimize", &minimize, "objective"_a, "batch"_a)
      .def("lr", [](const Optimizer& self) { return without_gil([&] { return self.lr(kLater); }); })
      .def("set_lr", located(&Optimizer::set_lr), "lr"_a)
      .def("state", [](const Optimizer& self) { return self.state(); });
  module.def("SGD", &sgd, "parameters"_a, "options"_a);
  module.def("AdamW", &adamw, "parameters"_a, "options"_a);
  module.def("LoraPro", &lora_pro, "model"_a, "options"_a);
  bind_schedules(module);
}

}  // namespace abele::python
