#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

namespace char_gpt {

struct Flags {
  std::optional<std::string> text;
  std::string dir = "char_gpt_run";
  std::string device = "cpu";
  std::uint32_t seed = 0;

  /// Those of "context", "width", "layers" and "heads" that were given.
  std::map<std::string, std::int64_t> sizes;
  std::int64_t steps = 1000;
  std::int64_t batch_size = 16;
  double lr = 2e-3;
  double dropout = 0.1;

  std::optional<std::string> checkpoint;
  std::string prompt;
  std::int64_t length = 300;
  double temperature = 0.8;
};

/// Ends the process after --help, and with status 2 after a mistake.
Flags parse_flags(int argc, const char* const* argv);

}  // namespace char_gpt
