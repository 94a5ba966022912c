// Trains a small transformer on any text file, resumes where it stopped, and samples from it.

#include <algorithm>
#include <array>
#include <exception>
#include <filesystem>
#include <iostream>
#include <stdexcept>
#include <utility>

#include "abele/abele.h"
#include "flags.h"
#include "model.h"
#include "sampler.h"

namespace char_gpt {
namespace {

using namespace abele;

constexpr std::array kSizeNames{
    std::pair("context", &Sizes::context), std::pair("width", &Sizes::width),
    std::pair("layers", &Sizes::layers), std::pair("heads", &Sizes::heads)};

/// A model that is resumed keeps its own.
Sizes sizes_for(const Flags& flags, const std::optional<train::Checkpoint>& saved) {
  Sizes sizes;
  for (const auto& [name, size] : kSizeNames) {
    const auto given = flags.sizes.find(name);
    if (given != flags.sizes.end()) sizes.*size = given->second;
    if (!saved) continue;
    const auto own = std::get<std::int64_t>(saved->hyperparameters.at(name));
    if (given != flags.sizes.end() && given->second != own) {
      throw std::runtime_error("the model in " + flags.dir + " has --" + name + " " +
                               std::to_string(own) + "; give another --dir for a new one");
    }
    sizes.*size = own;
  }
  return sizes;
}

/// So many windows from the `first` on, and beside each the same, one character later.
std::vector<HostView> windows(const Tokens& tokens, std::int64_t context, std::int64_t first,
                              std::int64_t count) {
  const std::int32_t* start = tokens.data() + first * context;
  return {{start, int32, {count, context}}, {start + 1, int32, {count, context}}};
}

/// The last tenth of the text is for validation.
void fit(const Gpt& model, const Tokens& tokens, const Flags& flags) {
  const std::int64_t context = model.sizes().context;
  const std::int64_t all = (std::ssize(tokens) - 1) / context;
  const std::int64_t held_out = all / 10;
  const std::int64_t replicas = Replication::from_launcher().total;
  if (all - held_out < replicas)
    throw std::runtime_error("the text is too short for a --context of " + std::to_string(context));
  const std::int64_t batch_size = std::min(flags.batch_size, (all - held_out) / replicas);
  const train::Data data(windows(tokens, context, 0, all - held_out),
                         {.batch_size = batch_size, .shuffle = true, .seed = flags.seed});
  train::FitOptions fit;
  if (held_out > 0)
    fit.validation.emplace(windows(tokens, context, all - held_out, held_out),
                           train::DataOptions{batch_size});

  const optim::AdamW optimizer(
      model.parameters(), {.lr = flags.lr,
                           .schedule = optim::cosine(flags.steps, {.warmup_steps = flags.steps / 20,
                                                                   .final_factor = 0.1}),
                           .max_grad_norm = 1});
  train::TrainerOptions options{.max_steps = flags.steps,
                                .session = {.device = flags.device},
                                .default_root_dir = flags.dir,
                                .resume_dir = flags.dir};
  for (const auto& [name, size] : kSizeNames) options.hyperparameters[name] = model.sizes().*size;
  const auto loss = [&](const optim::Batch& batch) {
    return ops::cross_entropy(model(batch[0]), batch[1]);
  };
  train::Trainer(options).fit(model, optimizer, loss, data, fit);
}

void write_sample(const Gpt& model, const Characters& alphabet, const Tokens& prompt,
                  const Flags& flags) {
  Sampler sampler(model, flags.temperature, flags.seed, {.device = flags.device});
  std::int32_t next = prompt.empty() ? sampler.follow(0) : 0;
  for (const std::int32_t token : prompt) next = sampler.follow(token);
  std::cout << flags.prompt;
  for (std::int64_t written = 0; written < flags.length; ++written, next = sampler.follow(next)) {
    std::cout << encode(alphabet[next]) << std::flush;
  }
  std::cout << '\n';
}

void run(const Flags& flags) {
  const std::optional<std::filesystem::path> path =
      flags.checkpoint ? std::optional<std::filesystem::path>(flags.checkpoint)
                       : train::furthest_checkpoint(flags.dir);
  const auto saved = path ? std::optional(train::read_checkpoint(*path)) : std::nullopt;
  if (!saved && !flags.text)
    throw std::runtime_error("there is no model in " + flags.dir + "; give --text to train one");
  const Characters text = flags.text ? read_text(*flags.text) : Characters();
  Characters alphabet = alphabet_of(text);
  if (saved) {
    const HostArray stored(saved->arrays["alphabet"], int32);
    alphabet.assign(stored.span<std::int32_t>().begin(), stored.span<std::int32_t>().end());
  }
  if (flags.text && text.empty()) throw std::runtime_error(*flags.text + " is empty");
  const Tokens prompt = tokens_of(decode(flags.prompt), alphabet, "the prompt");

  nn::manual_seed(flags.seed);
  const Gpt model(alphabet, sizes_for(flags, saved), flags.dropout);
  if (flags.text) {
    fit(model, tokens_of(text, alphabet, *flags.text), flags);
  } else if (path) {
    model.load(*path);
  }
  if (Replication::from_launcher().process() == 0) write_sample(model, alphabet, prompt, flags);
}

}  // namespace
}  // namespace char_gpt

int main(int argc, char** argv) {
  try {
    char_gpt::run(char_gpt::parse_flags(argc, argv));
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "char_gpt: " << error.what() << '\n';
    return abele::train::exit_status_for(error);
  }
}
