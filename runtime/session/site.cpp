#include "runtime/session/site.h"

#include <algorithm>
#include <atomic>
#include <ranges>

#include "runtime/cpu/device.h"
#include "runtime/cuda/gpus.h"
#include "runtime/replicas/job.h"

namespace abele::detail {

Site::Site(const Settings& settings, const Replication& replication)
    : settings_(settings),
      world_{.replication = replication, .timeout = settings.collective_timeout} {
  world_.may_spin = replication.local * threads_per_replica() <= own_cores();
  if (replication.processes() > 1) runtime::require_launched_as(replication);
}

void Site::join_job() {
  if (world_.replication.processes() == 1 || world_.network != nullptr) return;
  static std::atomic<std::uint64_t> sessions_in_job = 0;
  world_.network = &runtime::join_job(world_.replication, world_.timeout);
  world_.program = sessions_in_job++;
}

const runtime::Devices& Site::devices() {
  if (!devices_.empty()) return devices_;
  if (settings_.device == DeviceKind::cuda) {
    devices_ = runtime::cuda::open_gpus(world_.replication, settings_.gpu);
  } else {
    devices_.assign(world_.replication.local, runtime::cpu::create_device(threads_per_replica()));
  }
  return devices_;
}

std::string Site::best_target() {
  // The names of GPU targets sort by age, and code for an older one runs on all later.
  return std::ranges::min(devices() | std::views::transform(&runtime::Device::best_target));
}

int Site::threads_per_replica() const {
  return std::max(1, static_cast<int>(settings_.threads / world_.replication.local));
}

}  // namespace abele::detail
