#pragma once

#include <string>

#include "abele/export.h"
#include "abele/replication.h"
#include "runtime/device.h"
#include "runtime/replicas/world.h"
#include "runtime/session/settings.h"

namespace abele::detail {

/// Where a Session's replicas run: on which devices, and beside which other processes.
class ABELE_API Site {
 public:
  Site(const Settings& settings, const Replication& replication);

  const Settings& settings() const { return settings_; }
  const runtime::World& world() const { return world_; }

  /// Waits for the other processes, if there are any and this is the first time.
  void join_job();
  /// Opens them when first asked. Throws RuntimeError if they cannot be used.
  const runtime::Devices& devices();
  /// The best that all of them run.
  std::string best_target();

 private:
  /// An equal share of the threads, and at least one.
  int threads_per_replica() const;

  Settings settings_;
  runtime::World world_;
  runtime::Devices devices_;
};

}  // namespace abele::detail
