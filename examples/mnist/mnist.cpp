// Trains a two-layer network on MNIST, and tests it. mnist.py is the same program in Python.

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <limits>
#include <numeric>
#include <optional>
#include <span>
#include <string>
#include <system_error>
#include <vector>

#include "abele/abele.h"
#include "dataset.h"
#include "flags.h"
#include "generator.h"
#include "idx.h"
#include "progress.h"

namespace mnist {
namespace {

namespace ops = abele::ops;
namespace transforms = abele::transforms;
using abele::Tensor;

constexpr std::int64_t kHiddenWidth = 32;
constexpr double kInitialDeviation = 0.02;

/// Builds a layer's graph. The weights are inputs of the graph, to which each call binds variables.
struct Linear : abele::Module<Linear> {
  std::optional<Tensor> w;
  std::optional<Tensor> b;

  Tensor build(const Tensor& x, std::int64_t width) {
    w = abele::graph_input({x.shape().back(), width}, abele::float32, {.name = "W"});
    b = abele::graph_input({width}, abele::float32, {.name = "b"});
    return ops::gelu(ops::matmul(x, *w) + *b);
  }
};

/// A layer's variables.
struct Layer {
  Tensor w;
  Tensor b;

  abele::CallSiteInfo call(const Tensor& x) const {
    Linear linear;
    const abele::Graph graph = x.ir().create_graph("linear", linear, x, b.nelms());
    return ops::call_with_info(graph, x, abele::InputsDict{{*linear.w, w}, {*linear.b, b}});
  }
};

struct Network {
  Layer hidden;
  Layer output;
};

Network create_network(const abele::Ir& ir, Generator& generator) {
  const auto scope = ir.main_graph().enter();
  const auto draw = [&](const std::string& name, const abele::Shape& shape) {
    const std::vector values = generator.normal(abele::element_count(shape), kInitialDeviation);
    return abele::variable(abele::HostView(values, shape), {.name = name});
  };
  return {.hidden = {.w = draw("W0", {kPixels, kHiddenWidth}), .b = draw("b0", {kHiddenWidth})},
          .output = {.w = draw("W1", {kHiddenWidth, kClasses}), .b = draw("b1", {kClasses})}};
}

struct Training {
  abele::HostToDeviceStream images;
  abele::HostToDeviceStream labels;
  abele::DeviceToHostStream loss;
};

/// Makes the main program one step of gradient descent.
Training build_training(const abele::Ir& ir, const Network& network, std::int64_t batch_size,
                        double learning_rate) {
  const auto scope = ir.main_graph().enter();
  const auto& [hidden, output] = network;
  const auto images = abele::h2d_stream({batch_size, kSide, kSide}, abele::float32, "images");
  const auto labels = abele::h2d_stream({batch_size}, abele::int32, "labels");
  const auto losses = abele::d2h_stream({}, abele::float32, "loss");

  const auto hidden_call = hidden.call(ops::host_load(images).reshape({-1, kPixels}));
  const Tensor activations = hidden_call.parent_output(0);
  const auto output_call = output.call(activations);
  const Tensor probabilities = ops::softmax(output_call.parent_output(0));
  const auto [loss, d_scores] =
      ops::nll_loss_with_softmax_grad(probabilities, ops::host_load(labels));

  // The calls above gain, as further outputs, the values that the gradient graphs need.
  const auto output_grad = transforms::autodiff(output_call.called_graph());
  const auto output_grad_call =
      ops::call_with_info(output_grad.graph, d_scores, output_grad.inputs_dict(output_call));
  const auto grads = output_grad.fwd_parent_ins_to_grad_parent_outs(output_call, output_grad_call);

  // The images need no gradient.
  const std::vector weights = {hidden_call.parent_to_graph(hidden.w),
                               hidden_call.parent_to_graph(hidden.b)};
  const auto hidden_grad =
      transforms::autodiff(hidden_call.called_graph(), {.grads_required = weights});
  const auto [d_w, d_b] =
      ops::call<2>(hidden_grad.graph, grads.at(activations), hidden_grad.inputs_dict(hidden_call));

  ops::scaled_add_(hidden.w, d_w, {.b = -learning_rate});
  ops::scaled_add_(hidden.b, d_b, {.b = -learning_rate});
  ops::scaled_add_(output.w, grads.at(output.w), {.b = -learning_rate});
  ops::scaled_add_(output.b, grads.at(output.b), {.b = -learning_rate});
  ops::host_store(losses, loss);
  return {.images = images, .labels = labels, .loss = losses};
}

struct Evaluation {
  abele::Graph program;
  abele::HostToDeviceStream images;
  abele::DeviceToHostStream scores;
};

/// Adds a second program, with a batch size of its own, that reads the same variables.
Evaluation build_evaluation(const abele::Ir& ir, const Network& network, std::int64_t batch_size) {
  const abele::Graph program = ir.add_program("evaluate");
  const auto scope = program.enter();
  const auto images = abele::h2d_stream({batch_size, kSide, kSide}, abele::float32, "test_images");
  const auto scores = abele::d2h_stream({batch_size, kClasses}, abele::float32, "scores");

  const Tensor x = ops::host_load(images).reshape({-1, kPixels});
  const Tensor activations = network.hidden.call(x).parent_output(0);
  ops::host_store(scores, network.output.call(activations).parent_output(0));
  return {.program = program, .images = images, .scores = scores};
}

/// Takes a step for each whole batch of the samples in `order`, and returns the losses.
std::vector<float> train(const abele::Session& session, const Training& training,
                         const Dataset& dataset, std::span<const std::size_t> order) {
  abele::HostArray images(abele::float32, training.images.shape());
  std::vector<std::int32_t> labels(images.shape().front());
  float loss = 0;
  // The arrays are checked here, once. A step reads whatever they hold at the time.
  const abele::Step step = session.bind({{training.images, images}, {training.labels, labels}},
                                        {{training.loss, abele::MutableHostView(&loss, {})}});

  const std::size_t batch_size = labels.size();
  const std::size_t batch_count = order.size() / batch_size;
  Progress progress("training", batch_count);
  std::vector<float> losses;
  for (std::size_t batch = 0; batch < batch_count; ++batch) {
    for (std::size_t row = 0; row < batch_size; ++row) {
      const std::size_t sample = order[batch * batch_size + row];
      dataset.copy_image(sample, images.span<float>(), row);
      labels[row] = dataset.label(sample);
    }
    step.run();
    losses.push_back(loss);
    progress.advance();
  }
  return losses;
}

/// The share of the samples in whole batches whose label gets the highest score.
double accuracy(const abele::Session& session, const Evaluation& evaluation,
                const Dataset& dataset) {
  abele::HostArray images(abele::float32, evaluation.images.shape());
  abele::HostArray scores(abele::float32, evaluation.scores.shape());
  const abele::Step step = session.bind({{evaluation.images, images}},
                                        {{evaluation.scores, scores}}, evaluation.program);

  const std::size_t batch_size = images.shape().front();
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

void write_losses(const std::string& path, std::span<const float> losses, std::ios::openmode mode) {
  std::ofstream file(path, mode);
  file << std::setprecision(std::numeric_limits<float>::max_digits10);
  for (const float loss : losses) file << loss << '\n';
  if (!file.flush()) throw FileError(path, std::generic_category().message(errno));
}

void run(const Flags& flags) {
  std::cout << std::unitbuf << std::fixed;
  if (!flags.datasets_dir) {
    std::cout << "no --datasets-dir given: using Debian's dataset-fashion-mnist in "
              << kFashionMnist << '\n';
  }
  const std::string folder = flags.datasets_dir.value_or(kFashionMnist);
  std::optional<std::size_t> limit;
  if (flags.limit_nbatches) {
    limit = *flags.limit_nbatches * (flags.batch_size + flags.test_batch_size);
  }
  const Dataset training_set(folder, "train", flags.batch_size, limit);
  const Dataset test_set(folder, "t10k", flags.test_batch_size, limit);
  if (flags.losses) write_losses(*flags.losses, {}, std::ios::trunc);

  const abele::Ir ir;
  Generator generator(flags.seed);
  const Network network = create_network(ir, generator);
  const Training training = build_training(ir, network, flags.batch_size, flags.lr);
  const Evaluation evaluation = build_evaluation(ir, network, flags.test_batch_size);
  const abele::Session session(ir, {.device = flags.device});

  for (std::int64_t epoch = 1; epoch <= flags.epochs; ++epoch) {
    const std::vector losses =
        train(session, training, training_set, generator.permutation(training_set.size()));
    const double total = std::accumulate(losses.begin(), losses.end(), 0.0);
    std::cout << "epoch " << epoch << ": " << losses.size() << " steps, mean loss "
              << std::setprecision(4) << total / static_cast<double>(losses.size()) << '\n';
    if (flags.losses) write_losses(*flags.losses, losses, std::ios::app);
  }
  const double percent = 100 * accuracy(session, evaluation, test_set);
  std::cout << "test accuracy: " << std::setprecision(2) << percent << "%\n";
}

}  // namespace
}  // namespace mnist

int main(int argc, char** argv) {
  try {
    mnist::run(mnist::parse_flags(argc, argv));
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "mnist: " << error.what() << '\n';
    return 1;
  }
}
