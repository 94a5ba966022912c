// What only C++ has of layers and the Trainer. The Python tests cover what the two share.

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <unistd.h>

#include "tests/frontend/testing.h"

namespace abele::test {
namespace {

namespace fs = std::filesystem;

struct Scaled : nn::Module {
  nn::Parameter gain = add("gain", nn::Parameter(floats({2}, {2, 3})));
  nn::Linear linear = add("linear", nn::Linear(2, 2));

  Tensor operator()(const Tensor& x) const { return linear(x) * gain.tensor(); }
};

using Layers = Running;
ABELE_ON_EACH_DEVICE(Layers);

TEST_P(Layers, SequentialCallsBlocksAndFunctions) {
  const nn::Sequential model(Scaled(), ops::relu, Scaled());
  for (const char* block : {"0", "2"}) {
    model.parameter(std::string(block) + ".linear.weight").set_value(floats({2, 2}, {1, 1, 0, -1}));
    model.parameter(std::string(block) + ".linear.bias").set_value(floats({2}, {0, 1}));
  }
  // (1, 2) becomes (6, -3), then (6, 0), then (12, 3).
  expect(model(fed(floats({2}, {1, 2}))), {12, 3});
}

TEST_P(Layers, AnOutlinedFunctionWritesWhatItCaptures) {
  const Tensor total = variable(floats({1}, {1}));
  const auto add = outline([&](const Tensor& x) { return std::vector{total += x}; });
  add(fed(floats({1}, {2})));
  add(fed(floats({1}, {4})));
  expect(total, {7});
}

TEST_F(Building, ALayersErrorNamesItsCaller) {
  const Tensor x = constant(floats({3}, {1, 2, 3}));
  const nn::Linear linear(2, 2);
  EXPECT_THAT([&] { linear(x); },
              testing::ThrowsMessage<ValueError>(testing::HasSubstr(
                  "expected 2 features along the last axis, got float32[3] (" __FILE__)));
}

struct Counting : train::ModelCheckpoint {
  using ModelCheckpoint::ModelCheckpoint;

  void save_checkpoint(train::Trainer& trainer, const fs::path& path) override {
    names.push_back(path.filename());
    ModelCheckpoint::save_checkpoint(trainer, path);
  }

  std::vector<std::string> names;
};

TEST(Trainer, FitsFromAnIteratorAndKeepsTheBest) {
  const fs::path folder = fs::path(testing::TempDir()) / ("abele_fit_" + std::to_string(getpid()));
  const nn::Module model;
  const nn::Parameter w = model.add("w", nn::Parameter(HostArray::scalar(0.0F)));
  const train::Data data(
      [](std::int64_t epoch) -> train::Iterator {
        return [epoch, left = 2]() mutable -> std::optional<train::Chunk> {
          if (left-- == 0) return std::nullopt;
          return train::Chunk{floats({1}, {static_cast<float>(epoch + 1)})};
        };
      },
      {.batch_size = 1});
  const auto policy = std::make_shared<Counting>(
      train::CheckpointOptions{.filename = "{train_loss}", .monitor = "train_loss"});
  train::Trainer trainer(
      {.max_epochs = 2, .callbacks = {policy}, .default_root_dir = folder, .progress_bar = false});
  trainer.fit(
      model, optim::SGD(model.parameters(), {.lr = 1}),
      [&](const optim::Batch& batch) { return batch[0] * w.tensor(); }, data);

  EXPECT_EQ(HostArray(w.value()).item<float>(), -6);
  EXPECT_THAT(policy->names, testing::ElementsAre("train_loss=-1.0.ckpt", "train_loss=-8.0.ckpt"));
  EXPECT_EQ(train::read_checkpoint(policy->ranking().best_model_path).progress.step, 4);
  fs::remove_all(folder);
}

}  // namespace
}  // namespace abele::test
