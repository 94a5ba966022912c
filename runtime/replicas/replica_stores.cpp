#include "runtime/replicas/replica_stores.h"

#include <algorithm>
#include <vector>

#include "absl/functional/function_ref.h"
#include "runtime/replicas/exchange.h"

namespace abele::runtime {
namespace {

/// The part of a value that is shard `k`, less the padding.
template <typename Byte>
std::span<Byte> shard_of(std::span<Byte> value, std::int64_t k, std::int64_t shard_bytes) {
  const std::int64_t start = std::min(k * shard_bytes, std::ssize(value));
  return value.subspan(start, std::min(shard_bytes, std::ssize(value) - start));
}

/// Gives each stretch of a download's array, and the replica from which it comes.
void for_each_piece(const ReplicaStores::Download& download, std::int64_t shard_bytes,
                    absl::FunctionRef<void(std::int64_t, std::span<std::byte>)> visit) {
  const auto& [groups, sets, all_replicas] = *download.residence.distribution;
  const std::int64_t bytes = download.residence.value_bytes;
  auto* rows = static_cast<std::byte*>(download.destination.data());
  for (std::int64_t row = 0; row < download.residence.distribution->rows(); ++row) {
    const std::int64_t reader = all_replicas ? row : groups.members(row).front();
    for (const std::int64_t holder : sets.members(sets.group_of(reader))) {
      visit(holder,
            shard_of(std::span(rows + row * bytes, bytes), sets.rank_of(holder), shard_bytes));
    }
  }
}

Topic topic_of(std::span<const ReplicaStores::Download> downloads,
               std::span<const Signature::Variable> variables) {
  std::vector<std::int64_t> details;
  for (const auto& [residence, destination] : downloads) {
    const auto& [groups, sets, all_replicas] = *residence.distribution;
    const std::string& name = variables[residence.variable].name;
    details.insert(details.end(), {residence.entry, all_replicas ? 1 : 0, std::ssize(name)});
    for (const unsigned char letter : name) details.push_back(letter);
    details.push_back(residence.value_bytes);
    append_type(details, variables[residence.variable].type);
    details.insert(details.end(), groups.assignment().begin(), groups.assignment().end());
    details.insert(details.end(), sets.assignment().begin(), sets.assignment().end());
  }
  return {"download of the variables", details};
}

}  // namespace

ReplicaStores::ReplicaStores(const World& world, const Devices& devices,
                             std::span<const Signature::Variable> variables,
                             const std::optional<std::string>& remote_dir)
    : world_(world), variables_(variables) {
  for (const auto& device : devices) stores_.emplace_back(*device, variables, remote_dir);
}

void ReplicaStores::copy(std::int64_t replica, const Residence& residence, const std::byte* source,
                         std::span<std::byte> destination) const {
  if (variables_[residence.variable].remote) {
    std::copy_n(source, destination.size(), destination.data());
  } else {
    const Device& device = stores_[replica - world_.replication.offset].device();
    device.copy(source, destination.data(), std::ssize(destination));
  }
}

std::span<std::byte> ReplicaStores::shard_on(std::int64_t replica,
                                             const Residence& residence) const {
  const std::int64_t bytes = variables_[residence.variable].entry_bytes();
  const VariableStore& store = stores_[replica - world_.replication.offset];
  return store[residence.variable].subspan(residence.entry * bytes, bytes);
}

void ReplicaStores::upload(const Residence& residence, const HostView& source) const {
  const auto& [groups, sets, all_replicas] = *residence.distribution;
  const std::int64_t bytes = residence.value_bytes;
  const bool is_by_replica =
      std::cmp_equal(source.size() * size_of(source.dtype()), groups.replicas() * bytes);
  const auto* rows = static_cast<const std::byte*>(source.data());

  const Replication& here = world_.replication;
  for (std::int64_t replica = here.offset; replica < here.offset + here.local; ++replica) {
    const std::int64_t row = is_by_replica ? replica : groups.group_of(replica);
    const std::span<std::byte> shard = shard_on(replica, residence);
    const std::span<const std::byte> part =
        shard_of(std::span(rows + row * bytes, bytes), sets.rank_of(replica), std::ssize(shard));
    const std::vector<std::byte> padding(shard.size() - part.size());
    copy(replica, residence, part.data(), shard.first(part.size()));
    copy(replica, residence, padding.data(), shard.subspan(part.size()));
  }
}

void ReplicaStores::download(std::span<const Download> downloads, StopCheck& stop) const {
  const Replication& here = world_.replication;
  const auto shard_bytes = [&](const Download& download) {
    return variables_[download.residence.variable].entry_bytes();
  };
  const auto take_local_pieces = [&](const Download& download) {
    for_each_piece(download, shard_bytes(download), [&](std::int64_t holder, auto piece) {
      if (!here.is_local(holder)) return;
      copy(holder, download.residence, shard_on(holder, download.residence).data(), piece);
    });
  };
  if (world_.network == nullptr || downloads.empty()) {
    std::ranges::for_each(downloads, take_local_pieces);
    return;
  }

  // Each process speaks as its first replica, so one that is in a run instead is found out.
  const auto turn = world_.take_turn();
  const Grouping speakers = Grouping::strided(here.total, here.local, here.processes());
  const Topic topic = topic_of(downloads, variables_);
  Assembly assembly(world_);
  Exchange exchange(assembly, here.offset);
  exchange.attend({world_, here.offset, topic, {}, speakers.members(0), {}}, stop, [&] {
    for (const Download& download : downloads) {
      take_local_pieces(download);
      for_each_piece(download, shard_bytes(download), [&](std::int64_t holder, auto piece) {
        if (!here.is_local(holder)) return exchange.receive(holder / here.local, piece);
        for (std::int64_t to = 0; to < exchange.size(); ++to) exchange.offer(to, piece);
      });
      exchange.wait();
    }
  });
}

}  // namespace abele::runtime
