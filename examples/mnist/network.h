#pragma once

#include <cstdint>

#include "abele/abele.h"
#include "generator.h"

// The two-layer network, and the programs' parts that do not depend on where its weights live.
namespace mnist {

struct InitialWeights {
  abele::HostArray w0;
  abele::HostArray b0;
  abele::HostArray w1;
  abele::HostArray b1;
};

InitialWeights draw_weights(Generator& generator);

/// A layer's weights, or their gradients.
struct Layer {
  abele::Tensor w;
  abele::Tensor b;

  abele::CallSiteInfo call(const abele::Tensor& x) const;
};

struct Network {
  Layer hidden;
  Layer output;
};

/// Ordinary variables of the current graph.
Network create_variables(const InitialWeights& weights);

struct Training {
  abele::HostToDeviceStream images;
  abele::HostToDeviceStream labels;
  abele::DeviceToHostStream loss;
};

struct Backpropagation {
  Training streams;
  Network gradients;
};

/// Makes the current program load a batch, store its loss, and find the gradients of that.
Backpropagation backpropagate(const Network& network, std::int64_t batch_size);

/// One step of gradient descent, in place.
void descend(const Network& network, const Network& gradients, double learning_rate);

struct Evaluation {
  abele::Graph program;
  abele::HostToDeviceStream images;
  abele::DeviceToHostStream scores;
};

/// Makes the current program load a batch, and store the score of each class.
Evaluation score(const Network& network, std::int64_t batch_size);

}  // namespace mnist
