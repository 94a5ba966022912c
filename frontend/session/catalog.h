#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "abele/session.h"
#include "runtime/session/manifest.h"

namespace abele::detail {

struct Snapshot;

/// What the runtime needs to know of an Ir, whose engine has `signature`.
Manifest manifest_of(const Ir& ir, const Snapshot& snapshot, const runtime::Signature& signature);

/// Translates the user's handles into positions in that manifest. It never changes, and reads the
/// Ir only to word an error. `caller` starts the message.
class Catalog {
 public:
  Catalog(const Ir& ir, const Snapshot& snapshot, const runtime::Signature& signature);

  const Ir& ir() const { return ir_; }

  std::size_t find(const Tensor& tensor, std::string_view caller) const;
  std::uint32_t find(const Stream& stream, std::string_view caller) const;
  std::uint32_t find(const Graph& program, std::string_view caller) const;

  Handle stream_handle(std::uint32_t stream) const {
    return {ir_.state(), stream_handles_[stream]};
  }

 private:
  struct Program {
    std::uint32_t handle;
    std::uint32_t position;
  };

  template <typename Object>
  void require_own(const Object& object, std::string_view caller) const;

  Ir ir_;
  /// Rising.
  std::vector<std::uint32_t> data_handles_;
  std::vector<std::uint32_t> stream_positions_;
  std::vector<std::uint32_t> stream_handles_;
  std::vector<Program> programs_;
};

}  // namespace abele::detail
