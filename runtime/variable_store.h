#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "abele/export.h"
#include "abele/host_array.h"
#include "runtime/device.h"
#include "runtime/signature.h"

namespace abele::runtime {

/// The device copies of the variables and constants, which all programs and executors share.
class ABELE_API VariableStore {
 public:
  /// `device` must outlive it.
  VariableStore(const Device& device, std::span<const Signature::Variable> variables);

  std::span<std::byte> operator[](std::size_t variable) const { return buffers_[variable]; }

  /// The arrays are row-major, and have the variable's type.
  void upload(std::size_t variable, const HostView& source) const;
  void download(std::size_t variable, const MutableHostView& destination) const;

  std::int64_t bytes() const { return bytes_; }

 private:
  const Device& device_;
  std::int64_t bytes_ = 0;
  Memory memory_;
  std::vector<std::span<std::byte>> buffers_;
};

}  // namespace abele::runtime
