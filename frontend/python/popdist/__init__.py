"""This process's place in the job that `abele-launch` or `mpirun` started.

Without a launcher, the job is one instance with one replica. An environment that contradicts itself
is a ValueError.
"""

import os

import abele

__all__ = [
    "getInstanceIndex",
    "getLocalInstanceIndex",
    "getNumInstances",
    "getNumIpusPerReplica",
    "getNumLocalReplicas",
    "getNumTotalReplicas",
    "getReplicaIndexOffset",
    "isPopdistEnvSet",
]


def _number(name: str, default: int) -> int:
    text = os.environ.get(name)
    if not text:
        return default
    if not (text.isascii() and text.isdigit()):
        raise ValueError(f"{name} must be a whole number, but is {text!r}")
    return int(text)


def isPopdistEnvSet() -> bool:
    """Return whether a launcher started this process."""
    names = ("POPDIST_NUM_TOTAL_REPLICAS", "POPDIST_NUM_LOCAL_REPLICAS", "OMPI_COMM_WORLD_SIZE")
    return any(os.environ.get(name) for name in names)


def getNumTotalReplicas() -> int:
    """Return the number of replicas in the whole job."""
    return abele.Ir(replication="popdist").replication_factor


def getNumLocalReplicas() -> int:
    """Return the number of replicas in each process."""
    return abele.Ir(replication="popdist").instance_replication_factor


def getNumInstances() -> int:
    """Return the number of processes."""
    return getNumTotalReplicas() // getNumLocalReplicas()


def getReplicaIndexOffset() -> int:
    """Return the index of this process's first replica."""
    by_rank = getNumLocalReplicas() * _number("OMPI_COMM_WORLD_RANK", 0)
    return _number("POPDIST_REPLICA_INDEX_OFFSET", by_rank)


def getInstanceIndex() -> int:
    """Return this process's rank."""
    return getReplicaIndexOffset() // getNumLocalReplicas()


def getLocalInstanceIndex() -> int:
    """Return this process's index among those on its host."""
    return _number("POPDIST_LOCAL_INSTANCE_INDEX", _number("OMPI_COMM_WORLD_LOCAL_RANK", 0))


def getNumIpusPerReplica() -> int:
    """Return the launcher's `--ipus-per-replica`, which has no other effect."""
    return _number("POPDIST_NUM_IPUS_PER_REPLICA", 1)
