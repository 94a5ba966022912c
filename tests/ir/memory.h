#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "ir/interpreter.h"

namespace abele::ir {

/// One variable, which also stands in for every stream element, and a budget of loop trips.
class Memory : public Environment {
 public:
  explicit Memory(std::span<std::byte> bytes, int trips = 10) : bytes_(bytes), trips_left_(trips) {}

  std::span<std::byte> variable(std::string_view /*name*/) override { return bytes_; }
  absl::StatusOr<std::span<std::byte>> next_element(std::string_view stream) override {
    if (stream == "empty") return absl::FailedPreconditionError("no element");
    return bytes_;
  }
  absl::Status keep_going() override {
    return --trips_left_ > 0 ? absl::OkStatus() : absl::CancelledError("stopped");
  }

 private:
  std::span<std::byte> bytes_;
  int trips_left_;
};

}  // namespace abele::ir
