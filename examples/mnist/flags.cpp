#include "flags.h"

#include <charconv>
#include <cstdlib>
#include <limits>
#include <system_error>

#include <CLI/CLI.hpp>

#include "abele/replication.h"

namespace mnist {
namespace {

constexpr std::int64_t kLargestCount = std::numeric_limits<std::int32_t>::max();
constexpr std::int64_t kLargestSeed = std::numeric_limits<std::int64_t>::max();

template <typename Number>
std::optional<Number> parse(const std::string& text) {
  Number value{};
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  return error == std::errc() && stop == end ? std::optional(value) : std::nullopt;
}

CLI::Validator whole_number(std::int64_t least, std::int64_t most) {
  const auto check = [=](std::string& text) -> std::string {
    const std::optional value = parse<std::int64_t>(text);
    if (!value || *value < least || *value > most) {
      return "'" + text + "' is not a whole number from " + std::to_string(least) + " to " +
             std::to_string(most);
    }
    // CLI11 would read a leading zero as octal.
    text = std::to_string(*value);
    return {};
  };
  return {check, ""};
}

std::string check_rate(const std::string& text) {
  const std::optional value = parse<double>(text);
  if (value && *value > 0 && *value <= std::numeric_limits<float>::max()) return {};
  return "'" + text + "' is not a positive number that float32 can hold";
}

void add_shared_flags(CLI::App& app, Flags& flags) {
  app.option_defaults()->always_capture_default()->take_last();
  const CLI::Validator count = whole_number(1, kLargestCount);

  app.add_option("--batch-size", flags.batch_size, "Samples in a training step")->transform(count);
  app.add_option("--test-batch-size", flags.test_batch_size, "Samples in a test step")
      ->transform(count);
  app.add_option("--epochs", flags.epochs, "Passes over the training set")->transform(count);
  app.add_option("--lr", flags.lr, "The learning rate")->check(check_rate);
  app.add_option("--limit-nbatches", flags.limit_nbatches,
                 "Keep this many times (batch size + test batch size) samples of each set")
      ->transform(count);
  app.add_option("--datasets-dir", flags.datasets_dir,
                 "The folder of the IDX files, or of MNIST/raw; by default Debian's Fashion-MNIST");
  app.add_option("--seed", flags.seed, "Decides the first weights and the order of the samples")
      ->transform(whole_number(0, kLargestSeed));
  app.add_option("--device", flags.device, "Where to run: cpu, cuda, cuda:N or reference");
  app.add_option("--losses", flags.losses, "Write the loss of each step to this file");
}

void parse_or_exit(CLI::App& app, int argc, const char* const* argv) {
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    std::exit(app.exit(error) == 0 ? 0 : 2);
  }
}

}  // namespace

Flags parse_flags(int argc, const char* const* argv) {
  Flags flags;
  CLI::App app("Trains a two-layer network on MNIST, and tests it.", "mnist");
  add_shared_flags(app, flags);
  parse_or_exit(app, argc, argv);
  return flags;
}

RtsFlags parse_rts_flags(int argc, const char* const* argv) {
  RtsFlags flags;
  CLI::App app("Trains a two-layer network on MNIST, on several replicas.", "mnist_rts");
  add_shared_flags(app, flags);
  app.add_option("--replication-factor", flags.replication_factor,
                 "The number of replicas, each of which takes a batch in every step")
      ->transform(whole_number(1, abele::Replication::kMaxLocal));
  app.add_flag("--rts", flags.rts, "Shard the two weight matrices over the replicas");
  app.add_flag("--test", flags.test, "Test the network after training");
  app.add_flag_callback("--ipu", [&] { flags.device = "ipu_hw"; }, "Short for --device ipu_hw");
  app.add_option("--weights", flags.weights, "Write the trained W0, b0, W1 and b1 to this file");
  parse_or_exit(app, argc, argv);
  return flags;
}

TrainerFlags parse_trainer_flags(int argc, const char* const* argv) {
  TrainerFlags flags;
  std::string backend;
  CLI::App app("Trains on MNIST with the Trainer.", "mnist_trainer");
  app.option_defaults()->always_capture_default()->take_last();
  const CLI::Validator count = whole_number(1, kLargestCount);
  app.add_option("--batch-size,--batch_size", flags.batch_size, "For each replica")
      ->transform(count);
  app.add_option("--epochs", flags.epochs, "Passes over the training set")->transform(count);
  app.add_option("--lr", flags.lr, "The learning rate")->check(check_rate);
  app.add_option("--amp", flags.amp, "True to multiply in bfloat16");
  app.add_option("--backend", backend, "Short for --device cpu or cuda")
      ->check(CLI::IsMember({"gloo", "nccl"}));
  app.add_option("--device", flags.device, "cpu, cuda, cuda:N or reference");
  app.add_option("--datasets-dir,--datasets_dir", flags.datasets_dir, "Has the IDX files")
      ->envname("SM_CHANNEL_TRAINING");
  app.add_option("--model-dir,--model_dir", flags.model_dir, "Gets model.safetensors")
      ->envname("SM_MODEL_DIR");
  parse_or_exit(app, argc, argv);
  if (flags.device.empty()) flags.device = backend == "nccl" ? "cuda" : "cpu";
  return flags;
}

}  // namespace mnist
