#include "network.h"

#include <optional>
#include <vector>

#include "dataset.h"

namespace mnist {
namespace {

namespace ops = abele::ops;
namespace transforms = abele::transforms;
using abele::Tensor;

constexpr std::int64_t kHiddenWidth = 32;
constexpr double kInitialDeviation = 0.02;

/// Builds a layer's graph. The weights are inputs of the graph, to which each call binds tensors.
struct Linear : abele::Module<Linear> {
  std::optional<Tensor> w;
  std::optional<Tensor> b;

  Tensor build(const Tensor& x, std::int64_t width) {
    w = abele::graph_input({x.shape().back(), width}, abele::float32, {.name = "W"});
    b = abele::graph_input({width}, abele::float32, {.name = "b"});
    return ops::gelu(ops::matmul(x, *w) + *b);
  }
};

}  // namespace

InitialWeights draw_weights(Generator& generator) {
  const auto draw = [&](const abele::Shape& shape) {
    const std::vector values = generator.normal(abele::element_count(shape), kInitialDeviation);
    return abele::HostArray(abele::HostView(values, shape));
  };
  return {.w0 = draw({kPixels, kHiddenWidth}),
          .b0 = draw({kHiddenWidth}),
          .w1 = draw({kHiddenWidth, kClasses}),
          .b1 = draw({kClasses})};
}

abele::CallSiteInfo Layer::call(const Tensor& x) const {
  Linear linear;
  const abele::Graph graph = x.ir().create_graph("linear", linear, x, b.nelms());
  return ops::call_with_info(graph, x, abele::InputsDict{{*linear.w, w}, {*linear.b, b}});
}

Network create_variables(const InitialWeights& weights) {
  return {.hidden = {.w = abele::variable(weights.w0, {.name = "W0"}),
                     .b = abele::variable(weights.b0, {.name = "b0"})},
          .output = {.w = abele::variable(weights.w1, {.name = "W1"}),
                     .b = abele::variable(weights.b1, {.name = "b1"})}};
}

Backpropagation backpropagate(const Network& network, std::int64_t batch_size) {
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
  ops::host_store(losses, loss);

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

  return {.streams = {.images = images, .labels = labels, .loss = losses},
          .gradients = {.hidden = {.w = d_w, .b = d_b},
                        .output = {.w = grads.at(output.w), .b = grads.at(output.b)}}};
}

void descend(const Network& network, const Network& gradients, double learning_rate) {
  for (const auto layer : {&Network::hidden, &Network::output}) {
    ops::scaled_add_((network.*layer).w, (gradients.*layer).w, {.b = -learning_rate});
    ops::scaled_add_((network.*layer).b, (gradients.*layer).b, {.b = -learning_rate});
  }
}

Evaluation score(const Network& network, std::int64_t batch_size) {
  const auto images = abele::h2d_stream({batch_size, kSide, kSide}, abele::float32, "test_images");
  const auto scores = abele::d2h_stream({batch_size, kClasses}, abele::float32, "scores");

  const Tensor x = ops::host_load(images).reshape({-1, kPixels});
  const Tensor activations = network.hidden.call(x).parent_output(0);
  ops::host_store(scores, network.output.call(activations).parent_output(0));
  return {.program = x.graph(), .images = images, .scores = scores};
}

}  // namespace mnist
