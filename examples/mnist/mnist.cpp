// Trains a two-layer network on MNIST, and tests it. mnist.py is the same program in Python.

#include <exception>
#include <iostream>

#include "abele/abele.h"
#include "flags.h"
#include "generator.h"
#include "loops.h"
#include "network.h"

namespace mnist {
namespace {

/// Adds a second program, with a batch size of its own, that reads the same variables.
Evaluation build_evaluation(const abele::Ir& ir, const Network& network, const Flags& flags) {
  const auto building = ir.add_program("evaluate").enter();
  return score(network, flags.test_batch_size);
}

void run(const Flags& flags) {
  const Datasets datasets = load_datasets(flags);
  Generator generator(flags.seed);

  // The main program is one step of gradient descent.
  const abele::Ir ir;
  const auto building = ir.main_graph().enter();
  const Network network = create_variables(draw_weights(generator));
  const auto [training, gradients] = backpropagate(network, flags.batch_size);
  descend(network, gradients, flags.lr);
  const Evaluation evaluation = build_evaluation(ir, network, flags);

  const abele::Session session(ir, {.device = flags.device});
  train(session, training, datasets.training, generator, flags);
  test(session, evaluation, datasets.test);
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
