"""The workloads in JAX: the whole step is one jitted function, whose state is donated."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from workloads import AdamW, Arrays, Sgd, Step, Workload

VERSION = str(jax.__version__)

Tensors = list[jax.Array]

# Every step waits for its loss, so handing it to another thread would only add delay.
jax.config.update("jax_cpu_enable_async_dispatch", False)
# Starts the backend, which counts as part of importing.
jax.devices()


def mlp(weights: Tensors, batch: Tensors) -> jax.Array:
    x, labels = batch
    for w, b in zip(weights[:-2:2], weights[1:-2:2], strict=True):
        x = jax.nn.gelu(x @ w + b, approximate=True)
    log_probabilities = jax.nn.log_softmax(x @ weights[-2] + weights[-1])
    return -jnp.take_along_axis(log_probabilities, labels[:, None], axis=1).mean()


MODELS = {"mlp": mlp}


def _initial_state(weights: Arrays, optimizer: Sgd | AdamW) -> list[Arrays]:
    if isinstance(optimizer, Sgd):
        return [weights]
    means, squares = ([np.zeros_like(weight) for weight in weights] for _ in range(2))
    return [weights, means, squares, [np.zeros((), np.float32)]]


def _update(state: list[Tensors], grads: Tensors, optimizer: Sgd | AdamW) -> list[Tensors]:
    if isinstance(optimizer, Sgd):
        return [jax.tree.map(lambda w, g: w - optimizer.rate * g, state[0], grads)]

    weights, means, squares, (count,) = state
    beta1, beta2 = optimizer.beta1, optimizer.beta2
    count += 1

    def descend(w: jax.Array, m: jax.Array, v: jax.Array) -> jax.Array:
        direction = m / (1 - beta1**count) / (jnp.sqrt(v / (1 - beta2**count)) + optimizer.epsilon)
        return w - optimizer.rate * (direction + optimizer.decay * w)

    means = jax.tree.map(lambda m, g: beta1 * m + (1 - beta1) * g, means, grads)
    squares = jax.tree.map(lambda v, g: beta2 * v + (1 - beta2) * g * g, squares, grads)
    return [jax.tree.map(descend, weights, means, squares), means, squares, [count]]


def _train(
    workload: Workload, state: list[Tensors], batch: Tensors
) -> tuple[list[Tensors], jax.Array]:
    loss, grads = jax.value_and_grad(MODELS[workload.model])(state[0], batch)
    return _update(state, grads, workload.optimizer), loss


def build(workload: Workload) -> Step:
    state = jax.device_put(_initial_state(workload.weights, workload.optimizer), may_alias=False)
    train = jax.jit(partial(_train, workload), donate_argnums=0)

    def step(arrays: Arrays) -> float:
        nonlocal state
        state, loss = train(state, arrays)
        return float(np.asarray(loss))

    return step
