#include "runtime/replicas/world.h"

#include "runtime/fail.h"

namespace abele::runtime {

std::string World::name(std::int64_t replica) const {
  if (network == nullptr) return join("replica ", replica);
  return join("replica ", replica, " (rank ", replica / replication.local, ")");
}

std::unique_lock<std::mutex> World::take_turn() const {
  if (network == nullptr) return {};
  std::unique_lock turn(network->turns);
  if (network->is_abandoned()) {
    fail<RuntimeError>(
        "rank ", replication.process(),
        " is out of step with the others after an earlier failure; the job must end");
  }
  return turn;
}

}  // namespace abele::runtime
