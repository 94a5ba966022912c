// A fit runs without the GIL, and each call back into Python takes it.

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "abele/train.h"
#include "frontend/python/session_base.h"
#include "frontend/python/tensor_file.h"
#include "frontend/python/training/bind.h"
#include "frontend/python/training/callbacks.h"
#include "frontend/python/training/conversions.h"
#include "frontend/python/training/data.h"

namespace abele::python {
namespace {

using train::Trainer;

std::optional<train::TensorBoardLogger> logger_of(const py::object& given) {
  if (given.is_none()) return std::nullopt;
  train::TensorBoardLogger logger;
  Fields("TensorBoardLogger", given.attr("__dict__"))
      .read("save_dir", logger.save_dir)
      .read("name", logger.name)
      .read("version", logger.version);
  return logger;
}

std::unique_ptr<Trainer> create(const py::dict& given, const std::vector<py::dict>& callbacks,
                                const py::function& warn) {
  const Fields fields("Trainer", given);
  train::TrainerOptions options{.logger = logger_of(fields["logger"])};
  fields.read("max_epochs", options.max_epochs)
      .read("max_steps", options.max_steps)
      .read("replicas", options.replicas)
      .read("validate_every_n_epochs", options.validate_every_n_epochs)
      .read("validate_every_n_steps", options.validate_every_n_steps)
      .read("default_root_dir", options.default_root_dir)
      .read("log_every_n_steps", options.log_every_n_steps)
      .read("hyperparameters", options.hyperparameters)
      .read("progress_bar", options.progress_bar)
      .read("enable_checkpointing", options.enable_checkpointing)
      .read("resume_dir", options.resume_dir)
      .read("resume_interval", options.resume_interval)
      .read("device", options.session.device)
      .read("threads", options.session.threads)
      .read("cache_dir", options.session.cache_dir)
      .read("target", options.session.target)
      .read("allow_tf32", options.session.allow_tf32)
      .read("collective_timeout", options.session.collective_timeout)
      .read("remote_dir", options.session.remote_dir);
  options.poll = [] {
    const py::gil_scoped_acquire gil;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
  };
  for (const py::dict& hooks : callbacks) options.callbacks.push_back(callback_of(hooks));
  options.warn = [warn = share(warn)](const std::string& message) {
    const py::gil_scoped_acquire gil;
    (*warn)(py::bytes(message));
  };
  return without_gil([&] { return std::make_unique<Trainer>(options, kLater); });
}

/// Gives the message of a stop for SIGTERM, if there was one.
std::optional<py::bytes> fit(Trainer& self, const nn::Module& model,
                             const optim::Optimizer& optimizer, const py::function& objective,
                             py::handle data, py::handle validation,
                             const std::optional<Path>& resume) {
  const optim::Objective figures_of = objective_of(objective);
  const train::Data samples = data_of(data);
  train::FitOptions options{.resume = resume};
  if (!validation.is_none()) options.validation = data_of(validation);
  const Location where = caller();
  try {
    without_gil([&] { self.fit(model, optimizer, figures_of, samples, options, where); });
  } catch (const train::Stopped& stop) {
    return stop.what();
  }
  return std::nullopt;
}

train::Metrics validate(const Trainer& self, const py::function& objective, py::handle data,
                        DType compute_dtype) {
  const optim::Objective figures_of = objective_of(objective);
  const train::Data samples = data_of(data);
  const Location where = caller();
  return without_gil([&] { return self.validate(figures_of, samples, compute_dtype, where); });
}

py::dict to_python(const train::Progress& progress) {
  return py::dict("epoch"_a = progress.epoch, "is_epoch_finished"_a = progress.is_epoch_finished,
                  "step"_a = progress.step, "step_in_epoch"_a = progress.step_in_epoch,
                  "samples_in_epoch"_a = progress.samples_in_epoch,
                  "validated_step"_a = progress.validated_step, "metrics"_a = progress.metrics);
}

py::tuple read_checkpoint(const Path& path) {
  const train::Checkpoint file = without_gil([&] { return train::read_checkpoint(path, kLater); });
  return py::make_tuple(arrays_in(file.arrays), file.is_weights_only, to_python(file.progress),
                        file.hyperparameters, file.callbacks);
}

}  // namespace

void bind_trainer(py::module_& module) {
  const py::call_guard<WithoutGil> may_wait;
  py::class_<Trainer>(module, "Trainer")
      .def(py::init(&create), "options"_a, "callbacks"_a, "warn"_a)
      .def("fit", &fit, "model"_a, "optimizer"_a, "objective"_a, "data"_a, "validation"_a,
           "resume"_a)
      .def("validate", &validate, "objective"_a, "data"_a, "compute_dtype"_a)
      .def("progress", [](const Trainer& self) { return to_python(self.progress()); })
      .def("log", &Trainer::log, "name"_a, "value"_a)
      .def("stop", &Trainer::stop)
      .def("hyperparameters", &Trainer::hyperparameters)
      .def("steps_per_epoch", &Trainer::steps_per_epoch)
      .def("has_validation", &Trainer::has_validation)
      .def("log_dir", &Trainer::log_dir)
      .def("resumed_from", &Trainer::resumed_from)
      .def("session",
           [](const Trainer& self) {
             return std::make_unique<Scoped<Session>>(self.session(kLater));
           })
      .def("gather", &Trainer::gather, may_wait)
      .def(
          "save_checkpoint",
          [](const Trainer& self, const Path& path, bool weights_only) {
            self.save_checkpoint(path, weights_only, kLater);
          },
          "path"_a, "weights_only"_a, may_wait)
      .def("rank", &Trainer::rank)
      .def("replicas", [](const Trainer& self) { return self.replication().total; })
      .def("any", &Trainer::any, "own"_a, may_wait)
      .def("broadcast", &Trainer::broadcast, "own"_a, may_wait);
  module.def("check_data", [](py::handle data) { data_of(data); }, "data"_a);
  module.def("read_checkpoint", &read_checkpoint, "path"_a);
}

}  // namespace abele::python
