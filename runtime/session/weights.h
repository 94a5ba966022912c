#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "abele/host_array.h"
#include "runtime/device.h"
#include "runtime/fork.h"
#include "runtime/replicas/replica_stores.h"
#include "runtime/session/manifest.h"

namespace abele::detail {

/// The host and device copies of a Session's variables and constants, by position in the manifest.
/// Callers keep threads apart.
class Weights {
 public:
  using Write = std::pair<std::size_t, HostArray>;
  using Writes = std::vector<Write>;

  /// Starts detached. Both must outlive it.
  Weights(const Manifest& manifest, const runtime::World& world);

  /// Makes the device copies and uploads them. The devices must last until it detaches.
  void attach(const runtime::Devices& devices);
  void detach();
  /// Only while attached.
  const runtime::ReplicaStores& stores() const { return *stores_; }

  /// Says that a run is about to outdate the host copies. Runs that write no variable may say so
  /// side by side, and the download after them has nothing to copy.
  void mark_stale(bool writes_variables);
  void upload();
  /// With several processes, all must do it together.
  void download(runtime::StopCheck& stop);

  bool is_stale(std::size_t position) const {
    return stale_ && manifest_.data[position].is_variable;
  }
  /// The host copy as it is.
  HostView read(std::size_t position);
  /// Uploads these alone, so that the training of the others is kept.
  void write(Writes writes);

  std::int64_t uploads() const { return uploads_; }
  std::int64_t downloads() const { return downloads_; }

 private:
  /// Throws RuntimeError in the child of a fork, if it shares files with its parent.
  void require_own_memory() const;
  HostView host_copy(std::size_t position) const;
  MutableHostView own_copy(std::size_t position);
  void flush(std::size_t position) const;
  void send(std::size_t position) const;

  const Manifest& manifest_;
  const runtime::World& world_;
  /// Empty for as long as the initial array or mapping serves, which spares a copy of the model.
  std::vector<std::optional<HostArray>> own_copies_;
  std::unique_ptr<runtime::ReplicaStores> stores_;
  std::uint64_t fork_generation_ = runtime::fork_generation();
  std::atomic<bool> stale_ = false;
  bool written_ = false;
  std::int64_t uploads_ = 0;
  std::int64_t downloads_ = 0;
};

}  // namespace abele::detail
