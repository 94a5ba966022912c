// Trains and tests what examples/mnist/export.py exported, and saves the weights.

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <exception>
#include <iomanip>
#include <iostream>
#include <span>
#include <stdexcept>
#include <string>

#include <abele/loaded_session.h>
#include <abele/tensor_file.h>

namespace {

std::int64_t batch_count(const abele::HostView& batches) {
  return batches.shape().empty() ? 0 : batches.shape().front();
}

/// A part of the mapped file. Nothing is copied.
abele::HostView batch(const abele::TensorFile& data, const std::string& name, std::int64_t index) {
  const abele::HostView& all = data[name];
  if (index >= batch_count(all)) throw std::runtime_error("'" + name + "' has too few batches");
  return {static_cast<const std::byte*>(all.data()) + index * all.strides().front(), all.dtype(),
          abele::Shape(all.shape().begin() + 1, all.shape().end())};
}

void train(const abele::LoadedSession& session, const abele::TensorFile& data) {
  const std::int64_t steps = batch_count(data["images"]);
  double total = 0;
  for (std::int64_t i = 0; i < steps; ++i) {
    const abele::NamedOutputs outputs =
        session.run({{"images", batch(data, "images", i)}, {"labels", batch(data, "labels", i)}});
    total += outputs["loss"].item<float>();
  }
  std::cout << steps << " steps, mean loss " << std::setprecision(4)
            << total / static_cast<double>(steps) << '\n';
}

void test(const abele::LoadedSession& session, const abele::TensorFile& data) {
  double correct = 0;
  double seen = 0;
  for (std::int64_t i = 0; i < batch_count(data["test_images"]); ++i) {
    const abele::NamedOutputs outputs =
        session.run({{"test_images", batch(data, "test_images", i)}}, {.program = "evaluate"});
    const abele::HostArray& scores = outputs["scores"];
    const abele::HostArray labels(batch(data, "test_labels", i), abele::int64);
    if (labels.size() != scores.shape().front())
      throw std::runtime_error("a test batch lacks labels");

    const std::int64_t classes = scores.shape().back();
    for (std::int64_t row = 0; row < labels.size(); ++row, ++seen) {
      const std::span own = scores.span<float>().subspan(row * classes, classes);
      if (std::ranges::max_element(own) - own.begin() == labels.span<std::int64_t>()[row])
        ++correct;
    }
  }
  std::cout << "test accuracy: " << std::setprecision(2) << 100 * correct / seen << "%\n";
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) {
    std::cerr << "usage: deploy mnist.abele batches.safetensors WEIGHTS-TO-WRITE\n";
    return 2;
  }
  try {
    const auto start = std::chrono::steady_clock::now();
    const abele::LoadedSession session = abele::load(argv[1]);
    const std::chrono::duration<double, std::milli> loading =
        std::chrono::steady_clock::now() - start;
    std::cout << std::fixed << std::setprecision(2) << "loaded in " << loading.count() << " ms\n";

    const abele::TensorFile data = abele::load_tensors(argv[2]);
    train(session, data);
    session.save_variables(argv[3]);
    test(session, data);
    return EXIT_SUCCESS;
  } catch (const std::exception& error) {
    std::cerr << "deploy: " << error.what() << '\n';
    return EXIT_FAILURE;
  }
}
