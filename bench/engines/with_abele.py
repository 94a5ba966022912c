"""The workloads in Abele: the whole step is one program."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

import abele
from abele import Tensor, ops, transforms
from abele.ops import collectives, var_updates
from workloads import AdamW, Arrays, Sgd, Step, Workload

VERSION = abele.__version__


def mlp(weights: Sequence[Tensor], batch: Sequence[Tensor]) -> Tensor:
    x, labels = batch
    for w, b in zip(weights[:-2:2], weights[1:-2:2], strict=True):
        x = ops.gelu(x @ w + b)
    return ops.cross_entropy(x @ weights[-2] + weights[-1], labels)


MODELS = {"mlp": mlp}


def _update(weight: Tensor, grad: Tensor, optimizer: Sgd | AdamW) -> None:
    direction = grad
    if isinstance(optimizer, AdamW):
        mean, square = (abele.variable(np.zeros(weight.shape, np.float32)) for _ in range(2))
        var_updates.accumulate_moving_average_(mean, grad, optimizer.beta1)
        var_updates.accumulate_moving_average_square_(square, grad, optimizer.beta2)
        direction = var_updates.adam_updater(
            mean,
            square,
            weight,
            # The updater advances its counter, so weights cannot share one.
            time_step=abele.variable(0.0),
            weight_decay=optimizer.decay,
            beta1=optimizer.beta1,
            beta2=optimizer.beta2,
            epsilon=optimizer.epsilon,
        )
    ops.scaled_add_(weight, direction, b=-optimizer.rate)


def _stream_like(array: NDArray[Any]) -> abele.HostToDeviceStream:
    return abele.h2d_stream(array.shape, abele.dtype.as_dtype(array.dtype))


def build(workload: Workload, replicas: int = 1, threads: int | None = None) -> Step:
    """With several replicas, the step takes a batch for each, and gives the first one's loss."""
    ir = abele.Ir(replication=replicas)
    with ir.main_graph:
        streams = [_stream_like(array) for array in workload.batches[0]]
        losses = abele.d2h_stream((), abele.float32)
        weights = [abele.variable(array) for array in workload.weights]
        batch = [ops.host_load(stream) for stream in streams]

        graph = ir.create_graph(MODELS[workload.model], weights, batch)
        gradient = transforms.autodiff(graph, grads_required=graph.inputs[: len(weights)])
        forward = ops.call_with_info(graph, *weights, *batch)
        grads = ops.call(gradient.graph, 1.0, inputs_dict=gradient.inputs_dict(forward))
        for weight, grad in zip(weights, grads, strict=True):
            mean = collectives.replicated_all_reduce(grad, "mean") if replicas > 1 else grad
            _update(weight, mean, workload.optimizer)
        ops.host_store(losses, forward.parent_output(0))
    session = abele.Session(ir, threads=threads)

    def step(arrays: Arrays) -> float:
        return float(session.run(dict(zip(streams, arrays, strict=True)))[losses].item(0))

    return step
