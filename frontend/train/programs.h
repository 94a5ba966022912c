#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "abele/nn/link.h"
#include "abele/optim/optimizer.h"
#include "abele/session.h"
#include "abele/tracing.h"
#include "abele/train/checkpoint.h"
#include "frontend/train/reader.h"

namespace abele::train::detail {

/// What a Session is built from.
struct Recipe {
  struct Training {
    optim::Optimizer optimizer;
    SampleSpecs specs;
    /// Of one replica's step.
    std::int64_t samples;
  };

  Replication replication;
  SessionOptions session;
  optim::Objective objective;
  DType compute_dtype = float32;
  std::optional<Training> training;
  SampleSpecs validation_specs;
  /// Each gets a program.
  std::set<std::int64_t> validation_sizes;
};

/// The training step and the validation programs, over the same variables.
class Programs {
 public:
  Programs(Recipe recipe, Location where);

  const Recipe& recipe() const { return recipe_; }
  const Session& session() const { return session_; }
  const nn::Link& link() const { return link_; }
  /// Brings the parameters' values to the host. All processes must call it.
  void download() const { link_.download(abele::detail::kNowhere); }

  /// Takes this process's samples, and gives the figures.
  Metrics train(const Chunk& samples);
  /// Deals so many `batches` of `size`, from row `first` on, to the first replicas of the job. Adds
  /// the weighted figures to `sums`, and gives the weight.
  double validate(const Chunk& samples, std::int64_t first, std::int64_t size, std::int64_t batches,
                  Metrics& sums);

 private:
  struct Program {
    Graph graph;
    std::vector<HostToDeviceStream> inputs;
    std::vector<std::string> names;
  };

  static constexpr std::int64_t kTraining = 0;

  Ir build(Location where);
  /// The first axis of each array covers this process's replicas.
  HostArray run(const Program& program, const std::vector<HostView>& arrays);

  Recipe recipe_;
  /// By the size of a validation batch, or kTraining.
  std::map<std::int64_t, Program> programs_;
  Session session_;
  nn::Link link_;
};

}  // namespace abele::train::detail
