#include "flags.h"

#include <cstdlib>
#include <limits>

#include <CLI/CLI.hpp>

namespace char_gpt {

Flags parse_flags(int argc, const char* const* argv) {
  Flags flags;
  CLI::App app("Trains a small transformer on a text, and writes more of the kind.", "char_gpt");
  app.footer("Run it again to resume. Without --text, it only samples.");
  app.option_defaults()->always_capture_default()->take_last();
  const CLI::Range positive(1, std::numeric_limits<int>::max(), "POSITIVE");
  const CLI::Range count(0, std::numeric_limits<int>::max(), "COUNT");

  app.add_option("--text", flags.text, "The file to learn from");
  app.add_option("--dir", flags.dir, "For checkpoints and logs")->envname("ABELE_RESUME_DIR");
  app.add_option("--device", flags.device, "cpu, cuda, cuda:N or reference");
  app.add_option("--seed", flags.seed, "Decides the first weights, the order and the sample");
  for (const std::string name : {"context", "width", "layers", "heads"}) {
    const auto keep = [&flags, name](std::int64_t size) { flags.sizes[name] = size; };
    app.add_option_function<std::int64_t>("--" + name, keep, "A size of a new model")
        ->check(positive);
  }
  app.add_option("--steps", flags.steps, "In all, with those before a resume")->check(positive);
  app.add_option("--batch-size", flags.batch_size, "Windows of the text in a step")
      ->check(positive);
  app.add_option("--lr", flags.lr, "The highest learning rate");
  app.add_option("--dropout", flags.dropout, "The share that is dropped");
  app.add_option("--checkpoint", flags.checkpoint, "One to sample from, in place of the last")
      ->excludes("--text");
  app.add_option("--prompt", flags.prompt, "The text to continue");
  app.add_option("--length", flags.length, "How many characters to write")->check(count);
  app.add_option("--temperature", flags.temperature, "With 0, the likeliest is always taken")
      ->check(CLI::Range(0.0, 1e6));
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    std::exit(app.exit(error) == 0 ? 0 : 2);
  }
  return flags;
}

}  // namespace char_gpt
