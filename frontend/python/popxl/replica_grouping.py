"""Divisions of the replicas into groups."""

from abele import ReplicaGrouping

__all__ = ["ReplicaGrouping"]
