"""Trains the network of mnist.py on several replicas, which may share out its weight matrices.

As in PopXL's example, gradients are never reduced across replicas. So each shard learns from its
own replica's batches alone, and the biases drift apart; the host reads those of replica 0.
mnist_rts.cpp is the same program in C++.
"""

import argparse
import math
from collections.abc import Callable
from typing import NamedTuple

import abele
from abele import Tensor, ops
from flags import parse_rts_flags
from generator import Generator
from loops import errors_reported, load_datasets, test, train, write_numbers
from network import (
    InitialWeights,
    Layer,
    Network,
    backpropagate,
    create_variables,
    descend,
    draw_weights,
    score,
)


class Weights(NamedTuple):
    """The weights, as the current graph has them."""

    # What the host reads and writes.
    handles: Network
    # What this replica holds, and updates.
    own: Network
    # Where W1's shard is kept, if the matrices are sharded.
    buffer: abele.RemoteBuffer | None = None

    def gathered(self) -> Network:
        """The network to compute with."""
        return self._if_sharded(ops.collectives.replicated_all_gather, self.own)

    def update(self, gradients: Network, learning_rate: float) -> None:
        own_gradients = self._if_sharded(ops.collectives.replica_sharded_slice, gradients)
        descend(self.own, own_gradients, learning_rate)
        if self.buffer is not None:
            ops.remote_store(self.buffer, 0, self.own.output.w)

    def _if_sharded(self, change: Callable[[Tensor], Tensor], network: Network) -> Network:
        if self.buffer is None:
            return network
        return Network(*(Layer(change(w), b) for w, b in network))


def create_weights(initial: InitialWeights, flags: argparse.Namespace) -> Weights:
    if not flags.rts:
        variables = create_variables(initial)
        return Weights(handles=variables, own=variables)
    # W0's shard stays on the device, and W1's is fetched for each step.
    w0, w0_shard = abele.replica_sharded_variable(initial.w0, name="W0")
    b0 = abele.variable(initial.b0, name="b0")
    shard_size = math.ceil(initial.w1.size / flags.replication_factor)
    buffer = abele.remote_buffer((shard_size,), abele.float32, entries=2)
    w1 = abele.remote_replica_sharded_variable(initial.w1, buffer, offset=0)
    b1 = abele.variable(initial.b1, name="b1")
    return Weights(
        handles=Network(Layer(w0, b0), Layer(w1, b1)),
        own=Network(Layer(w0_shard, b0), Layer(ops.remote_load(buffer, 0), b1)),
        buffer=buffer,
    )


def run(flags: argparse.Namespace) -> None:
    training_set, test_set = load_datasets(flags, flags.replication_factor)
    if flags.weights:
        write_numbers(flags.weights, [], "w")
    generator = Generator(flags.seed)
    initial = draw_weights(generator)

    ir = abele.Ir(replication=flags.replication_factor)
    with ir.main_graph:
        weights = create_weights(initial, flags)
        training, gradients = backpropagate(weights.gathered(), flags.batch_size)
        weights.update(gradients, flags.lr)

    session = abele.Session(ir, device=flags.device)
    train(session, training, training_set, generator, flags)
    trained = [session.get_tensor_data(handle) for handle in weights.handles.tensors()]
    if flags.weights:
        write_numbers(flags.weights, (x for values in trained for x in values.flat), "a")
    if not flags.test:
        return

    # Testing has an Ir of its own, whose variables are given the trained values.
    ir = abele.Ir(replication=flags.replication_factor)
    with ir.main_graph:
        weights = create_weights(initial, flags)
        evaluation = score(weights.gathered(), flags.test_batch_size)
    session = abele.Session(ir, device=flags.device)
    session.write_variables_data(dict(zip(weights.handles.tensors(), trained, strict=True)))
    test(session, evaluation, test_set)


if __name__ == "__main__":
    with errors_reported("mnist_rts"):
        run(parse_rts_flags())
