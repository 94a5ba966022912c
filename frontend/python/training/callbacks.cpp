#include "frontend/python/training/callbacks.h"

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "abele/train.h"
#include "frontend/python/session_base.h"
#include "frontend/python/training/bind.h"
#include "frontend/python/training/conversions.h"

namespace abele::python {
namespace {

using train::Callback;
using train::Trainer;

class PythonCallback final : public Callback {
 public:
  explicit PythonCallback(const py::dict& hooks) {
    Fields("Callback", hooks)
        .read("state_key", state_key_)
        .read("saves_checkpoints", saves_checkpoints_);
    for (const auto& [name, hook] : hooks) {
      functions_.emplace(name.cast<std::string>(), share(py::reinterpret_borrow<py::object>(hook)));
    }
  }

  void on_fit_start(Trainer& /*trainer*/) override { call(__func__); }
  void on_train_epoch_start(Trainer& /*trainer*/) override { call(__func__); }
  void on_train_batch_end(Trainer& /*trainer*/) override { call(__func__); }
  void on_validation_batch_end(Trainer& /*trainer*/) override { call(__func__); }
  void on_validation_end(Trainer& /*trainer*/) override { call(__func__); }
  void on_train_epoch_end(Trainer& /*trainer*/) override { call(__func__); }
  void on_train_end(Trainer& /*trainer*/) override { call(__func__); }

  std::string state_key() const override { return state_key_; }
  std::string state() const override {
    const py::gil_scoped_acquire gil;
    return (*functions_.at("state"))().cast<std::string>();
  }
  void load_state(const std::string& state) override { call(__func__, state); }
  bool saves_checkpoints() const override { return saves_checkpoints_; }

 private:
  void call(std::string_view name, const auto&... arguments) const {
    const auto found = functions_.find(name);
    if (found == functions_.end()) return;
    const py::gil_scoped_acquire gil;
    (*found->second)(arguments...);
  }

  std::map<std::string, Shared, std::less<>> functions_;
  std::string state_key_;
  bool saves_checkpoints_ = false;
};

/// Lives for one call. The Python object keeps all the state as plain values, so that it pickles.
class CheckpointPolicy final : public train::ModelCheckpoint {
 public:
  explicit CheckpointPolicy(py::handle owner)
      : ModelCheckpoint(options_of(owner), ranking_of(owner), caller()), owner_(owner) {}

  void save_checkpoint(Trainer& /*trainer*/, const Path& path) override {
    const py::gil_scoped_acquire gil;
    write_back();
    owner_.attr("save_checkpoint")(trainer_, py::str(py::cast(path)));
  }

  void run(void (Callback::*hook)(Trainer&), py::handle trainer) {
    trainer_ = trainer;
    auto& native = trainer.attr("_native").cast<Trainer&>();
    try {
      without_gil([&] { (this->*hook)(native); });
    } catch (...) {
      write_back();
      throw;
    }
    write_back();
  }

  void write_back() const {
    const auto set = [&](const char* name, const auto& value) { owner_.attr(name) = value; };
    for_each_field(ranking(), set);
    set("best_k_models", py::dict(py::cast(ranking().best_k_models)));
  }

 private:
  static void for_each_field(auto& ranking, const auto& visit) {
    visit("best_model_path", ranking.best_model_path);
    visit("best_model_score", ranking.best_model_score);
    visit("kth_best_model_path", ranking.kth_best_model_path);
    visit("kth_value", ranking.kth_value);
    visit("last_model_path", ranking.last_model_path);
    visit("_ranked_dirpath", ranking.dirpath);
    visit("_newest_model_path", ranking.newest_model_path);
    visit("_last_step", ranking.last_step);
    visit("_was_last_ranked", ranking.was_last_ranked);
    visit("_last_seconds", ranking.last_seconds);
  }

  static train::Ranking ranking_of(py::handle owner) {
    const Fields fields("ModelCheckpoint", owner.attr("__dict__"));
    train::Ranking ranking;
    for_each_field(ranking, [&](const char* name, auto& field) { fields.read(name, field); });
    for (const auto& [path, score] : py::dict(fields["best_k_models"])) {
      ranking.best_k_models.emplace_back(path.cast<std::string>(), score.cast<double>());
    }
    return ranking;
  }

  static train::CheckpointOptions options_of(py::handle owner) {
    const Fields fields("ModelCheckpoint", owner.attr("__dict__"));
    train::CheckpointOptions options;
    std::optional<double> seconds;
    fields.read("dirpath", options.dirpath)
        .read("filename", options.filename)
        .read("auto_insert_metric_name", options.auto_insert_metric_name)
        .read("monitor", options.monitor)
        .read("mode", options.mode)
        .read("save_top_k", options.save_top_k)
        .read("save_weights_only", options.save_weights_only)
        .read("every_n_epochs", options.every_n_epochs)
        .read("every_n_train_steps", options.every_n_train_steps)
        .read("train_time_interval", seconds);
    if (seconds) options.train_time_interval.emplace(*seconds);
    if (fields["save_last"].equal(py::str("link"))) {
      options.save_last = train::SaveLast::link;
    } else {
      bool saves_last = false;
      fields.read("save_last", saves_last);
      options.save_last = saves_last ? train::SaveLast::yes : train::SaveLast::no;
    }
    return options;
  }

  py::handle owner_;
  py::handle trainer_;
};

template <auto kHook>
void run_policy(CheckpointPolicy& self, py::handle trainer) {
  self.run(kHook, trainer);
}

template <auto kHook>
void run_hook(train::EarlyStopping& self, Trainer& trainer) {
  without_gil([&] { (self.*kHook)(trainer); });
}

}  // namespace

std::shared_ptr<Callback> callback_of(const py::dict& hooks) {
  return std::make_shared<PythonCallback>(hooks);
}

void bind_callbacks(py::module_& module) {
  py::class_<CheckpointPolicy>(module, "CheckpointPolicy")
      .def(py::init<py::handle>(), "owner"_a, py::keep_alive<1, 2>())
      .def("on_fit_start", &run_policy<&Callback::on_fit_start>, "trainer"_a)
      .def("on_train_batch_end", &run_policy<&Callback::on_train_batch_end>, "trainer"_a)
      .def("on_train_epoch_end", &run_policy<&Callback::on_train_epoch_end>, "trainer"_a)
      .def("on_train_end", &run_policy<&Callback::on_train_end>, "trainer"_a)
      .def("state_key", &CheckpointPolicy::state_key)
      .def("state", &CheckpointPolicy::state)
      .def(
          "load_state",
          [](CheckpointPolicy& self, const std::string& state) {
            self.load_state(state);
            self.write_back();
          },
          "state"_a);

  using train::EarlyStopping;
  py::class_<EarlyStopping>(module, "EarlyStopping")
      .def(py::init([](const std::string& monitor, const std::string& mode, std::int64_t patience,
                       double min_delta) {
             return EarlyStopping({monitor, mode, patience, min_delta}, caller());
           }),
           "monitor"_a, "mode"_a, "patience"_a, "min_delta"_a)
      .def("on_fit_start", &run_hook<&Callback::on_fit_start>, "trainer"_a)
      .def("on_validation_end", &run_hook<&Callback::on_validation_end>, "trainer"_a)
      .def("on_train_epoch_end", &run_hook<&Callback::on_train_epoch_end>, "trainer"_a)
      .def("best_score", &EarlyStopping::best_score)
      .def("wait_count", &EarlyStopping::wait_count)
      .def("state_key", &EarlyStopping::state_key)
      .def("state", &EarlyStopping::state)
      .def("load_state", &EarlyStopping::load_state, "state"_a);
}

}  // namespace abele::python
