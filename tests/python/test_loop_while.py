"""Loops whose test and body are functions."""

import numpy as np
import pytest

import abele
from abele import ops


@pytest.mark.parametrize(("start", "trips", "highest"), [(1, 0, 1), (6, 8, 16), (27, 111, 9232)])
def test_a_loop_reads_and_writes_what_it_captures(device, start, trips, highest):
    def collatz(n, goal):
        peak = ops.identity(n)

        def step(carry):
            n = ops.where(ops.equal(carry["n"] % 2, goal), 3 * carry["n"] + 1, carry["n"] // 2)
            peak[...] = ops.maximum(peak, n)
            return {"trips": carry["trips"] + 1, "n": n}

        last = ops.loop_while(lambda carry: carry["n"] > goal, step, {"n": n, "trips": n * 0})
        return last["trips"], peak

    assert abele.jit(collatz, device)(np.int32(start), np.int32(1)) == (trips, highest)


@pytest.mark.usefixtures("ir")
@pytest.mark.parametrize(
    ("cond", "body", "error", "message"),
    [
        (lambda x: x, lambda x: x, TypeError, "the condition"),
        (lambda _: True, lambda x: x, TypeError, "a Tensor as the condition"),
        (lambda x: x > 0, lambda x: [x], ValueError, "a carry of another form"),
        (lambda x: x > 0, lambda x: x > 0, TypeError, "tensor 0 of the carry"),
    ],
)
def test_mistakes(cond, body, error, message):
    with pytest.raises(error, match=f"loop_while: .*{message}"):
        ops.loop_while(cond, body, abele.constant(1))
