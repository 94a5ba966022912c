#include "loops.h"

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <iterator>
#include <limits>
#include <numeric>
#include <optional>
#include <system_error>
#include <vector>

#include "idx.h"
#include "progress.h"

namespace mnist {
namespace {

/// Goes once through the samples in `order`, and returns each replica's loss at each step.
std::vector<float> run_epoch(const abele::Session& session, const Training& training,
                             const Dataset& dataset, std::span<const std::size_t> order) {
  abele::HostArray images(abele::float32, session.host_shape(training.images));
  abele::HostArray labels(abele::int32, session.host_shape(training.labels));
  abele::HostArray loss(abele::float32, session.host_shape(training.loss));
  // The arrays are checked here, once. A step reads whatever they hold at the time.
  const abele::Step step =
      session.bind({{training.images, images}, {training.labels, labels}}, {{training.loss, loss}});

  const std::size_t batch_size = labels.size();
  const std::size_t batch_count = order.size() / batch_size;
  Progress progress("training", batch_count);
  std::vector<float> losses;
  for (std::size_t batch = 0; batch < batch_count; ++batch) {
    for (std::size_t row = 0; row < batch_size; ++row) {
      const std::size_t sample = order[batch * batch_size + row];
      dataset.copy_image(sample, images.span<float>(), row);
      labels.span<std::int32_t>()[row] = dataset.label(sample);
    }
    step.run();
    std::ranges::copy(loss.span<float>(), std::back_inserter(losses));
    progress.advance();
  }
  return losses;
}

double accuracy(const abele::Session& session, const Evaluation& evaluation,
                const Dataset& dataset) {
  abele::HostArray images(abele::float32, session.host_shape(evaluation.images));
  abele::HostArray scores(abele::float32, session.host_shape(evaluation.scores));
  const abele::Step step = session.bind({{evaluation.images, images}},
                                        {{evaluation.scores, scores}}, evaluation.program);

  const std::size_t batch_size = scores.size() / kClasses;
  const std::size_t batch_count = dataset.size() / batch_size;
  Progress progress("testing", batch_count);
  std::size_t correct = 0;
  for (std::size_t batch = 0; batch < batch_count; ++batch) {
    const std::size_t first = batch * batch_size;
    for (std::size_t row = 0; row < batch_size; ++row) {
      dataset.copy_image(first + row, images.span<float>(), row);
    }
    step.run();
    for (std::size_t row = 0; row < batch_size; ++row) {
      const std::span classes = scores.span<float>().subspan(row * kClasses, kClasses);
      const auto predicted = std::ranges::max_element(classes) - classes.begin();
      if (predicted == dataset.label(first + row)) ++correct;
    }
    progress.advance();
  }
  return static_cast<double>(correct) / static_cast<double>(batch_count * batch_size);
}

}  // namespace

Datasets load_datasets(const Flags& flags, std::int64_t replicas) {
  if (!flags.datasets_dir) {
    std::cout << "no --datasets-dir given: using Debian's dataset-fashion-mnist in "
              << kFashionMnist << '\n';
  }
  const std::string folder = flags.datasets_dir.value_or(kFashionMnist);
  const std::size_t training_step = replicas * flags.batch_size;
  const std::size_t test_step = replicas * flags.test_batch_size;
  std::optional<std::size_t> limit;
  if (flags.limit_nbatches) limit = *flags.limit_nbatches * (training_step + test_step);
  return {.training = Dataset(folder, "train", training_step, limit),
          .test = Dataset(folder, "t10k", test_step, limit)};
}

void train(const abele::Session& session, const Training& training, const Dataset& dataset,
           Generator& generator, const Flags& flags) {
  if (flags.losses) write_numbers(*flags.losses, {}, std::ios::trunc);
  for (std::int64_t epoch = 1; epoch <= flags.epochs; ++epoch) {
    const std::vector losses =
        run_epoch(session, training, dataset, generator.permutation(dataset.size()));
    const double total = std::accumulate(losses.begin(), losses.end(), 0.0);
    std::cout << "epoch " << epoch << ": " << losses.size() / session.ir().replication_factor()
              << " steps, mean loss " << std::fixed << std::setprecision(4)
              << total / static_cast<double>(losses.size()) << '\n'
              << std::flush;
    if (flags.losses) write_numbers(*flags.losses, losses, std::ios::app);
  }
}

void test(const abele::Session& session, const Evaluation& evaluation, const Dataset& dataset) {
  const double percent = 100 * accuracy(session, evaluation, dataset);
  std::cout << "test accuracy: " << std::fixed << std::setprecision(2) << percent << "%\n";
}

void write_numbers(const std::string& path, std::span<const float> numbers,
                   std::ios::openmode mode) {
  std::ofstream file(path, mode);
  file << std::setprecision(std::numeric_limits<float>::max_digits10);
  for (const float number : numbers) file << number << '\n';
  if (!file.flush()) throw FileError(path, std::generic_category().message(errno));
}

}  // namespace mnist
