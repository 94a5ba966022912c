"""A deep network that trains with all its weights in remote memory.

As a script it trains a large one, and prints its losses and its peak anonymous memory as JSON.
"""

import json
import sys
import threading
from pathlib import Path

import numpy as np

import abele
from abele import ops

LAYERS, BATCH, RATE = 16, 4, 0.002


def initial_weight(layer, width):
    weight = np.random.default_rng(layer).standard_normal((width, width), np.float32)
    weight *= 0.2 / np.sqrt(width)
    return weight


def batch(width):
    return np.random.default_rng(99).standard_normal((BATCH, width), np.float32)


def layer(x, w):
    return x + ops.tanh(x @ w)


class Network:
    def __init__(self, width, device="cpu", remote_dir=None):
        ir = abele.Ir()
        ir.options.remote_dir = remote_dir
        with ir.main_graph:
            weights = abele.remote_buffer((width, width), abele.float32, LAYERS)
            inputs = abele.remote_buffer((BATCH, width), abele.float32, LAYERS)
            self.weights = [
                abele.remote_variable(initial_weight(i, width), weights, i) for i in range(LAYERS)
            ]

            def forward(x, i):
                ops.remote_store(inputs, i, x)
                return layer(x, ops.remote_load(weights, i)), i + 1

            def backward(dy, i):
                x, w = ops.remote_load(inputs, i), ops.remote_load(weights, i)
                dx, dw = abele.grad(lambda x, w: ops.sum(layer(x, w) * dy), (0, 1))(x, w)
                ops.remote_store(weights, i, w - RATE * dw)
                return dx, i - 1

            x, first = abele.constant(batch(width)), abele.constant(0)
            y, end = ops.repeat(ir.create_graph(forward, x, first), LAYERS, x, first)
            ops.repeat(ir.create_graph(backward, y, end), LAYERS, y / width, end - 1)
            self.loss = abele.d2h_stream((), abele.float32)
            ops.host_store(self.loss, ops.sum(y * y) / (2 * width))
        self.session = abele.Session(ir, device)

    def train(self, steps):
        return [float(self.session.run()[self.loss]) for _ in range(steps)]


def anonymous_bytes():
    (line,) = (x for x in Path("/proc/self/status").read_text().splitlines() if "RssAnon" in x)
    return 1024 * int(line.split()[1])


def main(width, remote_dir):
    # A small one first, so that the compiler's own memory is not counted.
    Network(8).train(1)
    samples, done = [anonymous_bytes()], threading.Event()

    def sample():
        while not done.wait(0.002):
            samples.append(anonymous_bytes())

    threading.Thread(target=sample, daemon=True).start()
    network = Network(width, remote_dir=remote_dir)
    with network.session:
        losses = network.train(3)
    samples.append(anonymous_bytes())
    done.set()
    print(json.dumps({"losses": losses, "anonymous_bytes": max(samples) - samples[0]}))


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2] or None)
