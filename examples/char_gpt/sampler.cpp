#include "sampler.h"

#include <array>
#include <utility>
#include <vector>

#include "abele/abele.h"

namespace char_gpt {

using namespace abele;

Sampler::Streams Sampler::build(const Ir& ir, const Gpt& model, double temperature,
                                std::uint32_t seed) {
  const auto building = ir.main_graph().enter();
  const Streams streams{h2d_stream({}, int32), h2d_stream({}, int32), d2h_stream({}, int32)};
  const Tensor position = ops::host_load(streams.position);
  const auto [context, width, layers, heads] = model.sizes();
  const HostArray empty(float32, {1, context, heads, width / heads});
  std::vector<nn::KeyValueCache> caches;
  caches.reserve(layers);
  while (std::ssize(caches) < layers)
    caches.push_back({variable(empty), variable(empty), position});
  const Tensor scores = model(ops::host_load(streams.token).reshape({1, 1}), caches).flatten();

  // With Gumbel's noise added, the greatest score is a draw from the softmax.
  const Tensor state = variable(std::array<std::uint32_t, 2>{seed, 0});
  const Tensor noise =
      -ops::log(-ops::log(ops::random_uniform(state, scores.shape(), {.low = 1e-20})));
  state += HostView(std::array<std::uint32_t, 2>{0, 1});
  ops::host_store(streams.next, ops::argmax(scores + temperature * noise));
  return streams;
}

Sampler::Sampler(const Gpt& model, double temperature, std::uint32_t seed,
                 const SessionOptions& options)
    : streams_(build(ir_, model, temperature, seed)),
      session_(ir_, options),
      context_(model.sizes().context) {}

std::int32_t Sampler::follow(std::int32_t token) {
  if (std::ssize(window_) == context_) {
    // Keys depend on their positions, so those that stay are computed anew.
    const Tokens kept(window_.end() - context_ / 2, window_.end());
    window_.clear();
    for (const std::int32_t earlier : kept) follow(earlier);
  }
  const HostArray position = HostArray::scalar(static_cast<std::int32_t>(window_.size()));
  window_.push_back(token);
  const Outputs outputs =
      session_.run({{streams_.token, HostArray::scalar(token)}, {streams_.position, position}});
  return outputs[streams_.next].item<std::int32_t>();
}

}  // namespace char_gpt
