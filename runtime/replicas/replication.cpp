#include "abele/replication.h"

#include <optional>

#include "runtime/fail.h"
#include "runtime/replicas/launch_variables.h"

namespace abele {
namespace {

using runtime::kLocalReplicas;
using runtime::kRank;
using runtime::kRanks;
using runtime::kReplicaOffset;
using runtime::kTotalReplicas;

Replication as_rank_of(std::int64_t ranks) {
  const std::optional rank = kRank.read();
  if (!rank || *rank >= ranks) {
    fail<ValueError>(kRanks.name, " is ", ranks, ", so ", kRank.name, " must be set and below it");
  }
  const std::int64_t total =
      kTotalReplicas.read().value_or(kLocalReplicas.read().value_or(1) * ranks);
  if (total % ranks != 0) {
    fail<ValueError>(kTotalReplicas.name, " is ", total, ", which cannot be divided among the ",
                     ranks, " processes that mpirun started");
  }
  const std::int64_t local = total / ranks;
  if (const std::optional given = kLocalReplicas.read(); given && *given != local) {
    fail<ValueError>(kLocalReplicas.name, " is ", *given, ", but ", total, " replicas in ", ranks,
                     " processes are ", local, " each");
  }
  const std::int64_t offset = *rank * local;
  if (const std::optional given = kReplicaOffset.read(); given && *given != offset) {
    fail<ValueError>(kReplicaOffset.name, " is ", *given, ", but the replicas of rank ", *rank,
                     " start at ", offset);
  }
  return {total, local, offset};
}

Replication without_mpirun() {
  const std::int64_t total = kTotalReplicas.read().value_or(kLocalReplicas.read().value_or(1));
  const std::int64_t local = kLocalReplicas.read().value_or(total);
  const std::optional offset = kReplicaOffset.read();
  if (local < total && !offset) {
    fail<ValueError>(kLocalReplicas.name, " gives this process ", local, " of ", total,
                     " replicas, but ", kReplicaOffset.name, " does not say which");
  }
  return {total, local, offset.value_or(0)};
}

}  // namespace

Replication Replication::from_launcher() {
  const std::optional ranks = kRanks.read();
  const Replication replication = ranks ? as_rank_of(*ranks) : without_mpirun();
  try {
    replication.validate();
  } catch (const ValueError& error) {
    fail<ValueError>("the POPDIST_* variables describe no job: ", error.what());
  }
  return replication;
}

void Replication::validate() const {
  if (total < 1 || total > kMaxTotal) {
    fail<ValueError>("the number of replicas must be from 1 to ", kMaxTotal, ", but is ", total);
  }
  if (local < 1 || local > kMaxLocal) {
    fail<ValueError>("a process can have from 1 to ", kMaxLocal, " replicas, but not ", local);
  }
  if (total % local != 0) {
    fail<ValueError>(total, " replicas cannot be divided among processes that have ", local);
  }
  if (offset < 0 || offset >= total || offset % local != 0) {
    fail<ValueError>("no process with ", local, " of ", total, " replicas starts at ", offset);
  }
}

}  // namespace abele
