#pragma once

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <string>

#include "abele/train/checkpoint.h"

namespace abele::train::detail {

/// One record of an event file, with its length and checksums.
std::string event_record(double wall_time, std::int64_t step, const Metrics& scalars);

/// A new TensorBoard event file. Each record is flushed. Throws RuntimeError if it cannot write.
class EventLog {
 public:
  explicit EventLog(const std::filesystem::path& folder);

  void add(std::int64_t step, const Metrics& scalars);

 private:
  void write(const std::string& record);

  std::filesystem::path path_;
  std::ofstream file_;
};

}  // namespace abele::train::detail
