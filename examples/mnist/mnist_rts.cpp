// Trains the network of mnist.cpp on several replicas, which may share out its weight matrices.
// mnist_rts.py is the same program in Python.
//
// As in PopXL's example, gradients are never reduced across replicas. So each shard learns from its
// own replica's batches alone, and the biases drift apart; the host reads those of replica 0.

#include <cstdint>
#include <exception>
#include <iostream>
#include <optional>
#include <utility>
#include <vector>

#include "abele/abele.h"
#include "flags.h"
#include "generator.h"
#include "loops.h"
#include "network.h"

namespace mnist {
namespace {

namespace ops = abele::ops;
using abele::Tensor;

/// The weights, as the current graph has them.
struct Weights {
  /// What the host reads and writes.
  Network handles;
  /// What this replica holds, and updates.
  Network own;
  /// Where W1's shard is kept, if the matrices are sharded.
  std::optional<abele::RemoteBuffer> buffer;

  std::vector<Tensor> listed() const {
    return {handles.hidden.w, handles.hidden.b, handles.output.w, handles.output.b};
  }
};

Weights create_weights(const InitialWeights& initial, const RtsFlags& flags) {
  if (!flags.rts) {
    const Network variables = create_variables(initial);
    return {.handles = variables, .own = variables};
  }
  // W0's shard stays on the device, and W1's is fetched for each step.
  const auto [w0, w0_shard] = abele::replica_sharded_variable(initial.w0, {.name = "W0"});
  const Tensor b0 = abele::variable(initial.b0, {.name = "b0"});
  const std::int64_t replicas = flags.replication_factor;
  const std::int64_t shard_size = (initial.w1.size() + replicas - 1) / replicas;
  const auto buffer = abele::remote_buffer({shard_size}, abele::float32, /*entries=*/2);
  const Tensor w1 = abele::remote_replica_sharded_variable(initial.w1, buffer, /*offset=*/0);
  const Tensor b1 = abele::variable(initial.b1, {.name = "b1"});
  return {.handles = {.hidden = {w0, b0}, .output = {w1, b1}},
          .own = {.hidden = {w0_shard, b0}, .output = {ops::remote_load(buffer, 0), b1}},
          .buffer = buffer};
}

/// The network to compute with.
Network gathered(const Weights& weights) {
  Network network = weights.own;
  if (weights.buffer) {
    for (Layer* layer : {&network.hidden, &network.output}) {
      layer->w = ops::collectives::replicated_all_gather(layer->w);
    }
  }
  return network;
}

void update(const Weights& weights, Network gradients, double learning_rate) {
  if (weights.buffer) {
    for (Layer* layer : {&gradients.hidden, &gradients.output}) {
      layer->w = ops::collectives::replica_sharded_slice(layer->w);
    }
  }
  descend(weights.own, gradients, learning_rate);
  if (weights.buffer) ops::remote_store(*weights.buffer, 0, weights.own.output.w);
}

std::vector<abele::HostArray> trained_values(const InitialWeights& initial, const Dataset& dataset,
                                             Generator& generator, const RtsFlags& flags) {
  const abele::Ir ir(flags.replication_factor);
  const auto building = ir.main_graph().enter();
  const Weights weights = create_weights(initial, flags);
  const auto [training, gradients] = backpropagate(gathered(weights), flags.batch_size);
  update(weights, gradients, flags.lr);

  const abele::Session session(ir, {.device = flags.device});
  train(session, training, dataset, generator, flags);
  std::vector<abele::HostArray> values;
  for (const Tensor& handle : weights.listed()) values.push_back(session.get_tensor_data(handle));
  return values;
}

/// Tests in an Ir of its own, whose variables are given the `trained` values.
void test_apart(const InitialWeights& initial, const std::vector<abele::HostArray>& trained,
                const Dataset& dataset, const RtsFlags& flags) {
  const abele::Ir ir(flags.replication_factor);
  const auto building = ir.main_graph().enter();
  const Weights weights = create_weights(initial, flags);
  const Evaluation evaluation = score(gathered(weights), flags.test_batch_size);

  std::vector<std::pair<Tensor, abele::HostView>> values;
  for (const Tensor& handle : weights.listed()) values.emplace_back(handle, trained[values.size()]);
  const abele::Session session(ir, {.device = flags.device});
  session.write_variables_data(values);
  test(session, evaluation, dataset);
}

void run(const RtsFlags& flags) {
  const Datasets datasets = load_datasets(flags, flags.replication_factor);
  if (flags.weights) write_numbers(*flags.weights, {}, std::ios::trunc);
  Generator generator(flags.seed);
  const InitialWeights initial = draw_weights(generator);

  const std::vector trained = trained_values(initial, datasets.training, generator, flags);
  for (const abele::HostArray& values : trained) {
    if (flags.weights) write_numbers(*flags.weights, values.span<float>(), std::ios::app);
  }
  if (flags.test) test_apart(initial, trained, datasets.test, flags);
}

}  // namespace
}  // namespace mnist

int main(int argc, char** argv) {
  try {
    mnist::run(mnist::parse_rts_flags(argc, argv));
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "mnist_rts: " << error.what() << '\n';
    return 1;
  }
}
