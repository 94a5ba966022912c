// Trains on MNIST with the Trainer: by itself, under abele-launch, or as a job.

#include <cstdio>
#include <exception>

#include "abele/abele.h"
#include "arrays.h"
#include "flags.h"

int main(int argc, char** argv) try {
  using namespace abele;
  const mnist::TrainerFlags flags = mnist::parse_trainer_flags(argc, argv);
  const nn::Sequential model(nn::Linear(mnist::kPixels, 128), ops::gelu, nn::Dropout(0.1),
                             nn::Linear(128, mnist::kClasses));
  const auto objective = [&](const optim::Batch& batch) -> optim::Figures {
    const Tensor scores = model(batch[0]);
    return {{"loss", ops::cross_entropy(scores, batch[1])},
            {"accuracy", ops::equal(ops::argmax(scores, {.dim = 1}), batch[1])}};
  };

  const mnist::Arrays training(flags.datasets_dir, "train");
  const mnist::Arrays test(flags.datasets_dir, "t10k");
  const train::Data data(training.views(), {.batch_size = flags.batch_size, .shuffle = true});
  const optim::AdamW optimizer(model.parameters(),
                               {.lr = flags.lr, .compute_dtype = flags.amp ? bfloat16 : float32});
  train::Trainer trainer({.max_epochs = flags.epochs, .session = {.device = flags.device}});
  const train::Metrics metrics =
      trainer.fit(model, optimizer, objective, data, {train::Data(test.views(), {500})});
  if (trainer.rank() != 0) return 0;
  model.save(flags.model_dir + "/model.safetensors");
  std::printf("test accuracy: %.2f%%\n", 100 * metrics.at("val_accuracy"));
} catch (const std::exception& error) {
  std::fprintf(stderr, "mnist_trainer: %s\n", error.what());
  return abele::train::exit_status_for(error);
}
