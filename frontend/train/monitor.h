#pragma once

#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "abele/train/trainer.h"
#include "absl/strings/str_join.h"
#include "frontend/nn/checks.h"
#include "runtime/float_text.h"
#include "runtime/parse_number.h"

// What the callbacks that watch a metric share.
namespace abele::train::detail {

inline void check_mode(const std::string& mode, const nn::detail::Call& call) {
  call.require(mode == "min" || mode == "max", "mode must be 'min' or 'max', but is '", mode, "'");
}

/// A score times this is better when it is less.
inline double sign_of(const std::string& mode) { return mode == "min" ? 1 : -1; }

/// The metric of process 0, with NaN as the worst infinity. If there is none, that is an error once
/// validation has run, and before that a warning.
inline std::optional<double> watch(Trainer& trainer, std::string_view watcher,
                                   const std::string& name, const std::string& mode) {
  const auto found = trainer.metrics().find(name);
  // A callback may log a value that differs between the processes.
  const std::string text =
      trainer.broadcast(found != trainer.metrics().end() ? float_text(found->second) : "");
  if (text == "nan") return sign_of(mode) * std::numeric_limits<double>::infinity();
  if (!text.empty()) return runtime::parse_number<double>(text);

  std::vector<std::string> known;
  for (const auto& [key, value] : trainer.metrics()) known.push_back(key);
  const std::string problem = join(watcher, ": there is no metric '", name, "' to monitor, only ",
                                   absl::StrJoin(known, ", "));
  if (trainer.progress().validated_step >= 0) throw ValueError(problem);
  trainer.warn(problem);
  return std::nullopt;
}

}  // namespace abele::train::detail
