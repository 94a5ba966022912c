"""Cases for the updates of optimizers."""

import numpy as np

import references
from abele import ops
from abele.ops import var_updates
from op_table import (
    ALL,
    FLOAT,
    INTEGERS,
    NUMBERS,
    ROUNDING,
    add,
    cases_of,
    elementwise,
    positive,
    rng,
    sample,
    typed_shapes,
)


def add_updates():
    for op, meaning, arity, factors in [
        (ops.scaled_add, lambda x, y, a, b: a * x + b * y, 2, {"a": 0.9, "b": -0.3}),
        (ops.scaled_add_, lambda x, y, a, b: a * x + b * y, 2, {"a": 0.9, "b": -0.3}),
        (var_updates.accumulate_, lambda t, x, f: t + f * x, 2, {"f": -0.3}),
        (var_updates.accumulate_square_, lambda t, x, f: t + f * x * x, 2, {"f": 0.3}),
        (
            var_updates.accumulate_moving_average_,
            lambda t, x, f: f * t + (1 - f) * x,
            2,
            {"f": 0.9},
        ),
        (
            var_updates.accumulate_moving_average_square_,
            lambda t, x, f: f * t + (1 - f) * x * x,
            2,
            {"f": 0.9},
        ),
        (var_updates.accumulator_scale_, lambda t, f: f * t, 1, {"f": 0.3}),
    ]:
        elementwise(op, meaning, FLOAT, arity, tolerance=ROUNDING, **factors)
        # The factors may be tensors too.
        arrays = [sample((3, 9)) for _ in range(arity)] + [sample(()) for _ in factors]
        add(op.__name__, op, meaning, arrays, ROUNDING)
    for op in (ops.scaled_add, ops.scaled_add_, var_updates.accumulate_):
        elementwise(op, np.add, NUMBERS, 2)
    elementwise(var_updates.copy_var_update_, lambda _, x: x, ALL, 2)
    elementwise(var_updates.accumulator_zero_, np.zeros_like, NUMBERS)
    mixed = [sample((9,)), sample((9,), INTEGERS[0])]
    add("accumulate_", var_updates.accumulate_, np.add, mixed)

    for dtype in FLOAT[1:]:
        add(
            "accumulate_",
            var_updates.accumulate_,
            np.add,
            [sample((9,)), sample((9,), dtype)],
            ROUNDING,
        )

    mean = cases_of(
        var_updates.accumulate_mean_, lambda t, x, step: (step * t + x) / (step + 1), ROUNDING
    )
    for dtype in FLOAT:
        for step in (np.float32(0), np.float32(3), np.int32(2)):
            mean(sample((3, 9), dtype), sample((3, 9), dtype), np.asarray(step))
    mean(sample((33,)), sample((33,)), step=4)

    sparse = cases_of(var_updates.sparse_accumulate_, references.sparse_accumulate, ROUNDING)
    for dtype in NUMBERS:
        sparse(sample((3, 9), dtype), sample((5, 9), dtype), np.int32([0, -1, 2, 0, 0]))
    for dtype in INTEGERS:
        indices = rng.integers(4, size=(2, 3), dtype=dtype)
        sparse(sample((3, 4, 2)), sample((3, 2, 3, 2)), indices, axis=-2, f=0.5)
    sparse(sample((3, 9)), sample((9,)), np.array(1, np.int32))
    sparse(sample((3, 9)), sample((0, 9)), np.zeros(0, np.int32))
    sparse(sample((0, 9)), sample((0, 9)), np.zeros(0, np.int32))


def add_optimizers():
    def stepping(updater):
        """Gives the time step too, to show that it was advanced."""
        return lambda *xs, **options: (updater(*xs, **options), xs[3])

    def stepped(meaning):
        return lambda *xs, **options: (meaning(*xs, **options), xs[3] + 1)

    for op, meaning, betas in [
        (var_updates.adam_updater, references.adam_updater, {"beta1": 0.9, "beta2": 0.999}),
        (var_updates.lamb_updater, references.adam_updater, {"beta1": 0.0, "beta2": 0.5}),
        (var_updates.adamax_updater, references.adamax_updater, {}),
    ]:
        moments, weight = [sample((3, 9)), positive((3, 9))], sample((3, 9))
        for step in (np.float32(0), np.float32(3), np.int32(1000), np.uint32(1)):
            arrays = [*moments, weight, np.asarray(step)]
            add(
                op.__name__,
                stepping(op),
                stepped(meaning),
                arrays,
                ROUNDING,
                weight_decay=0.01,
                **betas,
            )
        if betas:
            case = cases_of(op, meaning, ROUNDING)
            for shape, dtype in typed_shapes(FLOAT):
                case(sample(shape, dtype), positive(shape, dtype))
            case(*moments, weight, weight_decay=0.01, epsilon=0.125)

    def with_tensors(updater):
        names = ("weight_decay", "beta1", "beta2", "epsilon")
        return lambda *xs: updater(*xs[:4], **dict(zip(names, xs[4:], strict=True)))

    scalars = [np.array(number, np.float32) for number in (2, 0.01, 0.75, 0.875, 0.001)]
    functions = map(with_tensors, (var_updates.adam_updater, references.adam_updater))
    add("adam_updater", *functions, [*moments, weight, *scalars], ROUNDING)

    trusted = cases_of(var_updates.adam_var_update, references.adam_var_update, ROUNDING)
    for dtype in FLOAT:
        trusted(sample((3, 9), dtype), sample((3, 9), dtype), positive(()), positive(()))
    for r1, r2, limit in [(9, 4, 2), (9, 4, 10), (0, 4, 2), (9, 0, 2), (9, 4, 0)]:
        arrays = sample((17,)), sample((17,))
        trusted(*arrays, r1=r1, r2=r2, learning_rate=0.1, max_weight_norm=limit)
        scalars = (np.array(number, np.float32) for number in (r1, r2, 0.1, limit))
        trusted(*arrays, *scalars, differentiable=0 not in (r1, r2, limit))


add_updates()
add_optimizers()
