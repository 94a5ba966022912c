#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace abele::runner {

enum class Command : std::uint8_t { inspect, run, time, profile };

struct Flags {
  Command command = Command::inspect;
  std::string export_path;
  std::vector<std::string> kernel_libraries;
  bool explains = false;

  std::optional<std::string> program;
  std::optional<std::string> device;
  std::optional<int> threads;
  std::optional<std::string> remote_dir;
  std::optional<std::string> variables;
  /// Each is NAME=FILE.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::optional<std::string> output_dir;
  std::optional<std::string> save;
  std::optional<std::string> save_variables;

  int runs = 1;
  int warmup_runs = 0;
  std::optional<std::string> trace;
};

/// Exits after `--help`, and with status 2 after a mistake.
Flags parse_flags(int argc, char** argv);

}  // namespace abele::runner
