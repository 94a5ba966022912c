#include "abele/train/model_checkpoint.h"

#include <algorithm>
#include <array>
#include <system_error>
#include <tuple>

#include "abele/tracing.h"
#include "abele/train/trainer.h"
#include "frontend/train/json_values.h"
#include "frontend/train/monitor.h"
#include "frontend/train/name_template.h"

namespace abele::train {
namespace {

namespace fs = std::filesystem;
using detail::Json;
using Held = std::pair<std::string, double>;

double seconds_now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

/// <stem>.ckpt, or else the first of <stem>-v1.ckpt and so on that is free or is `replaced`.
std::string free_name(Trainer& trainer, const fs::path& stem, const std::string& replaced) {
  fs::path path = stem.lexically_normal() += ".ckpt";
  for (int version = 1;
       trainer.rank() == 0 && path != replaced && fs::exists(fs::symlink_status(path)); ++version) {
    path = stem.lexically_normal() += join("-v", version, ".ckpt");
  }
  return trainer.broadcast(path);
}

auto badness_for(const std::string& mode) {
  return [sign = detail::sign_of(mode)](const Held& file) { return sign * file.second; };
}

/// Whether it has anything but the way to this run's log.
bool holds_more_than(const fs::path& folder, const std::optional<fs::path>& log_dir) {
  std::error_code ignored;
  const std::string log = fs::weakly_canonical(log_dir.value_or(""), ignored) / "";
  return std::ranges::any_of(fs::directory_iterator(folder, ignored), [&](const fs::path& entry) {
    return !log.starts_with((entry / "").string());
  });
}

void require_done(const std::error_code& error, std::string_view action, const fs::path& path) {
  if (error)
    fail<RuntimeError>("ModelCheckpoint: cannot ", action, " ", path.string(), ": ",
                       error.message());
}

void evict(const Trainer& trainer, const fs::path& path, const fs::path& folder) {
  const fs::path inside = path.lexically_normal().lexically_relative(folder);
  if (inside.empty() || *inside.begin() == ".." || path == trainer.resumed_from()) return;
  std::error_code error;
  fs::remove(path, error);
  require_done(error, "delete", path);
}

void replace_link(const fs::path& link, const fs::path& target) {
  const fs::path draft = link.parent_path() / ("." + link.filename().string() + ".link");
  std::error_code error;
  fs::remove(draft, error);
  fs::create_symlink(target.lexically_relative(link.parent_path()), draft, error);
  if (!error) fs::rename(draft, link, error);
  require_done(error, "link", link);
}

}  // namespace

ModelCheckpoint::ModelCheckpoint(CheckpointOptions options, Ranking ranking, Location where)
    : options_(std::move(options)), ranking_(std::move(ranking)) {
  const nn::detail::Call call{"ModelCheckpoint", where};
  detail::check_mode(options_.mode, call);
  const std::int64_t kept = options_.save_top_k;
  call.require(kept >= -1, "save_top_k must be -1 or more, but is ", kept);
  call.require(kept <= 1 || options_.monitor, "keeping ", kept,
               " files needs a monitor to rank them");
  const std::array triggers{options_.every_n_epochs.has_value(),
                            options_.every_n_train_steps.has_value(),
                            options_.train_time_interval.has_value()};
  call.require(std::ranges::count(triggers, true) <= 1,
               "give at most one of every_n_epochs, every_n_train_steps and train_time_interval");
  call.positive("every_n_epochs", options_.every_n_epochs.value_or(1));
  call.positive("every_n_train_steps", options_.every_n_train_steps.value_or(1));
  if (const auto interval = options_.train_time_interval)
    call.not_negative("train_time_interval", interval->count());
  call.require(!options_.filename.empty(), "the filename is empty");
  try {
    detail::expand_name(options_.filename, {}, true);
  } catch (const ValueError& error) {
    call.fail(error.what());
  }
}

void ModelCheckpoint::save_checkpoint(Trainer& trainer, const fs::path& path) {
  trainer.save_checkpoint(path, options_.save_weights_only, abele::detail::kNowhere);
}

void ModelCheckpoint::on_fit_start(Trainer& trainer) {
  const fs::path given = options_.dirpath.value_or(trainer.default_checkpoint_dir());
  const std::string folder =
      trainer.broadcast(fs::weakly_canonical(fs::absolute(given / ".") / "x").parent_path());
  if (!trainer.resumed_from()) {
    ranking_ = {.dirpath = folder};
    if (options_.save_top_k != 0 && holds_more_than(folder, trainer.log_dir())) {
      trainer.warn(join("ModelCheckpoint: ", folder, " is not empty"));
    }
  } else if (ranking_.dirpath != folder) {
    if (!ranking_.dirpath.empty()) {
      trainer.warn(join("ModelCheckpoint: the folder was ", ranking_.dirpath, " and is now ",
                        folder, ", so the files in the first are no longer ranked"));
    }
    ranking_ = {.dirpath = folder, .best_model_path = ranking_.best_model_path};
  } else {
    forget_missing_files(trainer);
  }
  ranking_.last_seconds = seconds_now();
}

/// The run may have gone on after the checkpoint that is resumed, and deleted them.
void ModelCheckpoint::forget_missing_files(const Trainer& trainer) {
  const auto is_missing = [&](const Held& file) {
    return trainer.any(trainer.rank() == 0 && !fs::exists(file.first));
  };
  if (std::erase_if(ranking_.best_k_models, is_missing) > 0) find_best_and_kth();
}

bool ModelCheckpoint::is_outdated(const Trainer& trainer) const {
  return trainer.has_validation() && trainer.progress().validated_step != trainer.progress().step &&
         options_.monitor.value_or("").starts_with("val_");
}

bool ModelCheckpoint::is_epoch_due(const Trainer& trainer) const {
  return !options_.every_n_train_steps && !options_.train_time_interval &&
         (trainer.progress().epoch + 1) % options_.every_n_epochs.value_or(1) == 0;
}

void ModelCheckpoint::on_train_batch_end(Trainer& trainer) {
  const Progress& progress = trainer.progress();
  const auto steps = options_.every_n_train_steps;
  const auto interval = options_.train_time_interval;
  const bool is_time =
      interval && trainer.any(trainer.rank() == 0 &&
                              seconds_now() - ranking_.last_seconds >= interval->count());
  if (is_time || (steps && progress.step % *steps == 0)) {
    const bool ranks = !is_outdated(trainer);
    if (!ranks && options_.save_top_k != 0) {
      trainer.warn(
          "ModelCheckpoint: steps that were not validated cannot be ranked; set "
          "validate_every_n_steps, or monitor something else");
    }
    trigger(trainer, ranks);
  } else if (!steps && !interval && !options_.every_n_epochs &&
             progress.validated_step == progress.step &&
             options_.monitor.value_or("").starts_with("val_")) {
    trigger(trainer, /*ranks=*/true);
  }
}

void ModelCheckpoint::on_train_epoch_end(Trainer& trainer) {
  if (is_epoch_due(trainer)) trigger(trainer, !is_outdated(trainer));
}

void ModelCheckpoint::on_train_end(Trainer& trainer) {
  if (trainer.progress().step == 0) return;
  // What is logged at an epoch's end is missing, or is that of the epoch before.
  const std::string monitor = options_.monitor.value_or("val_");
  const bool is_fresh = !options_.monitor ||
                        (monitor.starts_with("val_") && !is_outdated(trainer)) ||
                        monitor == "train_loss";
  trigger(trainer, is_epoch_due(trainer) && is_fresh);
}

void ModelCheckpoint::trigger(Trainer& trainer, bool ranks) {
  if (ranking_.last_step == trainer.progress().step && (ranking_.was_last_ranked || !ranks)) return;
  const Ranking before = ranking_;
  ranking_.last_step = trainer.progress().step;
  ranking_.was_last_ranked = ranks;
  const bool keeps_last = options_.save_last != SaveLast::no;
  if (keeps_last && ranking_.last_model_path.empty()) {
    ranking_.last_model_path = free_name(trainer, fs::path(ranking_.dirpath) / "last", "");
  }
  const std::optional<std::string> dropped = ranks ? admit(trainer) : std::nullopt;
  if (dropped || keeps_last) trainer.gather();

  if (trainer.rank() == 0) {
    try {
      if (dropped) save_checkpoint(trainer, ranking_.newest_model_path);
    } catch (...) {
      ranking_ = before;
      throw;
    }
    // Before the deletion, so that a link never dangles.
    if (keeps_last) write_last(trainer);
    if (dropped && !dropped->empty() && *dropped != ranking_.newest_model_path) {
      evict(trainer, *dropped, ranking_.dirpath);
    }
  }
  ranking_.last_seconds = seconds_now();
}

std::optional<std::string> ModelCheckpoint::admit(Trainer& trainer) {
  if (options_.save_top_k == 0) return std::nullopt;
  const fs::path stem =
      fs::path(ranking_.dirpath) /
      detail::expand_name(options_.filename, trainer.progress(), options_.auto_insert_metric_name);
  if (!options_.monitor) {
    std::string dropped = options_.save_top_k == 1 ? ranking_.newest_model_path : "";
    ranking_.best_model_path = ranking_.newest_model_path = free_name(trainer, stem, dropped);
    return dropped;
  }

  const std::optional<double> score =
      detail::watch(trainer, "ModelCheckpoint", *options_.monitor, options_.mode);
  if (!score) return std::nullopt;
  auto& held = ranking_.best_k_models;
  const auto badness = badness_for(options_.mode);
  std::string dropped;
  if (options_.save_top_k > 0 && std::ssize(held) >= options_.save_top_k) {
    // Of equal elements, these algorithms find the first, which is the oldest.
    const auto worst = std::ranges::max_element(held, {}, badness);
    if (badness({"", *score}) >= badness(*worst)) return std::nullopt;
    dropped = worst->first;
    held.erase(worst);
  }
  ranking_.newest_model_path = free_name(trainer, stem, dropped);
  // A file of that name was deleted by someone else, or after the checkpoint that was resumed.
  std::erase_if(held, [&](const Held& file) { return file.first == ranking_.newest_model_path; });
  held.emplace_back(ranking_.newest_model_path, *score);
  find_best_and_kth();
  return dropped;
}

void ModelCheckpoint::find_best_and_kth() {
  const auto& held = ranking_.best_k_models;
  const auto badness = badness_for(options_.mode);
  ranking_.best_model_path = ranking_.kth_best_model_path = "";
  ranking_.best_model_score = ranking_.kth_value = std::nullopt;
  if (held.empty()) return;
  std::tie(ranking_.best_model_path, ranking_.best_model_score) =
      *std::ranges::min_element(held, {}, badness);
  if (options_.save_top_k < 0 || std::ssize(held) >= options_.save_top_k) {
    std::tie(ranking_.kth_best_model_path, ranking_.kth_value) =
        *std::ranges::max_element(held, {}, badness);
  }
}

void ModelCheckpoint::write_last(Trainer& trainer) {
  const fs::path last = ranking_.last_model_path;
  if (last == ranking_.newest_model_path) return;
  if (options_.save_last == SaveLast::link && !ranking_.newest_model_path.empty()) {
    return replace_link(last, ranking_.newest_model_path);
  }
  // Saving would follow it, and overwrite a ranked file.
  if (fs::is_symlink(last)) fs::remove(last);
  save_checkpoint(trainer, last);
}

std::string ModelCheckpoint::state_key() const {
  return join("ModelCheckpoint(", options_.monitor.value_or(""), ",", options_.mode, ")");
}

std::string ModelCheckpoint::state() const {
  const auto from_optional = [](std::optional<double> value) {
    return value ? detail::from_double(*value) : Json();
  };
  Json held = Json::array();
  for (const auto& [path, score] : ranking_.best_k_models) {
    held.push_back({{"path", path}, {"score", detail::from_double(score)}});
  }
  return detail::to_text({{"dirpath", ranking_.dirpath},
                          {"best_k_models", held},
                          {"best_model_path", ranking_.best_model_path},
                          {"best_model_score", from_optional(ranking_.best_model_score)},
                          {"kth_best_model_path", ranking_.kth_best_model_path},
                          {"kth_value", from_optional(ranking_.kth_value)},
                          {"last_model_path", ranking_.last_model_path},
                          {"newest_model_path", ranking_.newest_model_path},
                          {"last_step", ranking_.last_step},
                          {"was_last_ranked", ranking_.was_last_ranked}});
}

void ModelCheckpoint::load_state(const std::string& state) {
  ranking_ = detail::with_json("the state of ModelCheckpoint is damaged", [&] {
    const Json fields = Json::parse(state);
    const auto optional_at = [&](const char* key) {
      return fields.at(key).is_null() ? std::nullopt
                                      : std::optional(detail::to_double(fields.at(key)));
    };
    Ranking ranking{.dirpath = fields.at("dirpath"),
                    .best_model_path = fields.at("best_model_path"),
                    .best_model_score = optional_at("best_model_score"),
                    .kth_best_model_path = fields.at("kth_best_model_path"),
                    .kth_value = optional_at("kth_value"),
                    .last_model_path = fields.at("last_model_path"),
                    .newest_model_path = fields.at("newest_model_path"),
                    .last_step = fields.at("last_step"),
                    .was_last_ranked = fields.at("was_last_ranked")};
    for (const Json& file : fields.at("best_k_models")) {
      ranking.best_k_models.emplace_back(file.at("path"), detail::to_double(file.at("score")));
    }
    return ranking;
  });
}

}  // namespace abele::train
