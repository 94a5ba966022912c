#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <string_view>

#include "ir/interpreter.h"

namespace abele::ir {

/// One variable, which also stands in for every stream element and takes what is printed, and a
/// budget of loop trips.
class Memory : public Environment {
 public:
  explicit Memory(std::span<std::byte> bytes, int trips = 10) : bytes_(bytes), trips_left_(trips) {}

  std::span<std::byte> variable(std::string_view /*name*/) override { return bytes_; }
  absl::StatusOr<std::span<std::byte>> next_element(std::string_view stream) override {
    if (stream == "empty") return absl::FailedPreconditionError("no element");
    return bytes_;
  }
  absl::Status all_gather(CollectiveOp /*op*/, std::span<const std::byte> /*own*/,
                          std::span<std::byte> /*all*/) override {
    return absl::FailedPreconditionError("no other replica");
  }
  std::int64_t replica() const override { return 0; }
  absl::Status keep_going() override {
    return --trips_left_ > 0 ? absl::OkStatus() : absl::CancelledError("stopped");
  }
  absl::Status print(std::string_view /*title*/, std::string_view /*style*/,
                     mlir::RankedTensorType /*type*/, std::span<const std::byte> bytes) override {
    std::ranges::copy(bytes, bytes_.begin());
    return absl::OkStatus();
  }

 private:
  std::span<std::byte> bytes_;
  int trips_left_;
};

}  // namespace abele::ir
