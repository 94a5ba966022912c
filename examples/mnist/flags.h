#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace mnist {

/// Where Debian's dataset-fashion-mnist puts its files.
inline constexpr const char* kFashionMnist = "/usr/share/datasets/fashion-mnist";

struct Flags {
  std::int64_t batch_size = 8;
  std::int64_t test_batch_size = 80;
  std::int64_t epochs = 1;
  double lr = 0.005;
  std::optional<std::int64_t> limit_nbatches;
  std::optional<std::string> datasets_dir;
  std::int64_t seed = 0;
  std::string device = "cpu";
  std::optional<std::string> losses;
};

struct RtsFlags : Flags {
  std::int64_t replication_factor = 1;
  bool rts = false;
  bool test = false;
  std::optional<std::string> weights;
};

/// A job gives each flag a value, and names its folders in the environment.
struct TrainerFlags {
  std::int64_t batch_size = 64;
  std::int64_t epochs = 1;
  double lr = 0.002;
  bool amp = false;
  std::string device;
  std::string datasets_dir = kFashionMnist;
  std::string model_dir = ".";
};

// These end the process after --help, and with status 2 after a mistake.
Flags parse_flags(int argc, const char* const* argv);
RtsFlags parse_rts_flags(int argc, const char* const* argv);
TrainerFlags parse_trainer_flags(int argc, const char* const* argv);

}  // namespace mnist
