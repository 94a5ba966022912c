"""The collectives on several replicas, and their gradients, against a model in NumPy.

A model maps the arrays of a group's members, stacked by rank, to their results.
"""

import functools
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import ml_dtypes
import numpy as np
import pytest

import abele
import popxl
from abele import ops
from abele.ops import collectives
from gradient_checks import finite_differences
from streaming import as_tuple, assert_same, store

REPLICAS = 6
# The group of each replica.
GROUPINGS = {
    "all": [0, 0, 0, 0, 0, 0],
    "alone": [0, 1, 2, 3, 4, 5],
    "neighbours": [0, 0, 1, 1, 2, 2],
    "strided": [0, 1, 0, 1, 0, 1],
    "irregular": [0, 1, 1, 0, 0, 1],
}
BFLOAT16, FLOAT8 = np.dtype(ml_dtypes.bfloat16), np.dtype(ml_dtypes.float8_e4m3fn)
FLOATS = [np.dtype(np.float32), np.dtype(np.float64), np.dtype(np.float16), BFLOAT16]
INTEGERS = [np.dtype(name) for name in ("int8", "uint8", "uint16", "int32", "int64", "uint64")]
BOOL = np.dtype(bool)


@pytest.fixture(params=GROUPINGS)
def assignment(request):
    return GROUPINGS[request.param]


class Collective(NamedTuple):
    function: Callable
    model: Callable
    options: dict

    def build(self, t, group):
        return self.function(t, group=group, **self.options)

    def expected(self, assignment, rows):
        """Each replica's result, given each replica's input."""
        results = {}
        for group in set(assignment):
            members = np.flatnonzero(np.equal(assignment, group))
            with np.errstate(all="ignore"):
                results |= zip(members, self.model(rows[members], **self.options), strict=True)
        return np.stack([results[replica] for replica in range(len(assignment))])

    def __str__(self):
        return f"{self.function.__name__} {self.options}"


def reduced(rows, op):
    if op in ("and", "or"):
        return np.asarray({"and": np.all, "or": np.any}[op](rows != 0, axis=0), rows.dtype)
    is_narrow = rows.dtype in FLOATS and rows.itemsize < 4
    terms = rows.astype(np.float32) if is_narrow else rows
    combine = {"mul": np.multiply, "min": np.minimum, "max": np.maximum}.get(op, np.add)
    total = functools.reduce(combine, terms * terms if op == "square_add" else terms)
    return np.asarray(total / len(rows) if op == "mean" else total).astype(rows.dtype)


def chunks(x, count):
    padding = np.zeros(-x.size % count, x.dtype)
    return np.split(np.concatenate([x.ravel(), padding]), count)


def all_reduce(op="add", function=collectives.replicated_all_reduce):
    return Collective(function, lambda rows, op: [reduced(rows, op)] * len(rows), {"op": op})


def reduce_scatter(op="add"):
    def model(rows, op):
        return chunks(reduced(rows, op), len(rows))

    return Collective(collectives.replicated_reduce_scatter, model, {"op": op})


def sharded_slice():
    def model(rows):
        return [chunks(np.asarray(x), len(rows))[k] for k, x in enumerate(rows)]

    return Collective(collectives.replica_sharded_slice, model, {})


def own_slice(axis):
    def model(rows, axis):
        parts = [np.split(x, len(rows), axis)[k] for k, x in enumerate(rows)]
        return [part.squeeze(axis) if part.shape[axis] == 1 else part for part in parts]

    return Collective(collectives.replicated_slice, model, {"axis": axis})


def all_gather(axis=0, output_shape="auto"):
    def model(rows, axis, output_shape):
        is_stacked = output_shape == "new_axis" or rows.ndim == 1
        return [rows if is_stacked else np.concatenate(rows, axis)] * len(rows)

    options = {"axis": axis, "output_shape": output_shape}
    return Collective(collectives.replicated_all_gather, model, options)


def broadcast(root):
    def model(rows, root):
        return [rows[root]] * len(rows)

    return Collective(collectives.broadcast, model, {"root": root})


def all_to_all(split_axis, concat_axis):
    def model(rows, split_axis, concat_axis):
        sent = [np.split(x, len(rows), split_axis) for x in rows]
        return [np.concatenate(received, concat_axis) for received in zip(*sent, strict=True)]

    options = {"split_axis": split_axis, "concat_axis": concat_axis}
    return Collective(collectives.all_to_all, model, options)


def permute(pairs):
    def model(rows, pairs):
        results = np.zeros_like(rows)
        for source, target in pairs:
            results[target] = rows[source]
        return results

    return Collective(collectives.permute, model, {"pairs": pairs})


def ring(size):
    return permute([(k, (k + 1) % size) for k in range(size)])


def run(device, assignment, jobs, module=abele):
    """The results of each (function, arrays), all with an axis of replicas, from one Ir.

    A function takes a tensor for each array, and then the group.
    """
    ir, feeds, streams = module.Ir(replication=len(assignment)), {}, []
    with ir.main_graph:
        group = ir.replica_grouping_from_assignments(assignment)
        for function, arrays in jobs:
            sources = [abele.h2d_stream(x.shape[1:], abele.dtype.as_dtype(x)) for x in arrays]
            feeds |= zip(sources, arrays, strict=True)
            results = function(*map(ops.host_load, sources), group)
            streams.append([store(result) for result in as_tuple(results)])
    with abele.Session(ir, device) as session:
        outputs = session.run(feeds, downcast_inputs=False)
    return [[outputs[stream] for stream in job] for job in streams]


def check_values(device, assignment, cases, module=abele):
    results = run(device, assignment, [(each.build, [rows]) for each, rows in cases], module)
    for (each, rows), [actual] in zip(cases, results, strict=True):
        expected, case = each.expected(assignment, rows), f"{each} {rows.dtype}{rows.shape[1:]}"
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), case
        # NumPy finds no NaN in the types of ml_dtypes.
        known = np.float32 if actual.dtype in (BFLOAT16, FLOAT8) else actual.dtype
        np.testing.assert_array_equal(actual.astype(known), expected.astype(known), err_msg=case)


@pytest.fixture
def draw():
    """Gives an array for each replica. Integers span their dtype, and a fifth of all are 0.

    Floats are eighths, whose sums and products float32 holds exactly.
    """
    rng = np.random.default_rng(0)

    def rows(shape, dtype=FLOATS[0]):
        shape = (REPLICAS, *shape)
        if dtype in INTEGERS:
            values = rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, True)
        else:
            values = (rng.integers(-16, 17, shape) / 8).astype(dtype)
        values[rng.random(shape) < 0.2] = 0
        return values

    return rows


def reals(shape, seed):
    return np.random.default_rng(seed).uniform(-1, 1, shape)


OPS = ["add", "mean", "mul", "min", "max", "and", "or", "square_add"]


def test_reductions_of_every_dtype(device, assignment, draw):
    cases = [
        (make(op), draw((5, 7), dtype))
        for make in (all_reduce, reduce_scatter)
        for op in OPS
        for dtype in FLOATS + INTEGERS * (op != "mean") + [BOOL] * (op in ("and", "or"))
    ]
    check_values(device, assignment, cases)


def test_reductions_of_every_size(device, assignment, draw):
    in_place = partial(all_reduce, function=collectives.replicated_all_reduce_)
    cases = [
        (make(op), draw(shape))
        for make in (all_reduce, in_place, reduce_scatter)
        for op in ("add", "mean", "mul", "and")
        for shape in [(), (0,), (3, 0), (1,), (5,), (6,), (7,), (2, 3, 11), (4099,)]
    ]
    check_values(device, assignment, cases)


def test_terms_combine_in_the_order_of_the_ranks(assignment):
    # The reference device is left out, since its accumulators are wider.
    cases = [
        (make(op), reals((REPLICAS, size), seed=0).astype(np.float32))
        for make in (all_reduce, reduce_scatter)
        for op in ("add", "mul")
        for size in (100, 100_003)
    ]
    check_values("cpu", assignment, cases)


def test_nan_and_infinity_reach_every_member(device, assignment, draw):
    def spoilt(dtype):
        rows = draw((4, REPLICAS), dtype)
        # Each replica has each special value in a place of its own.
        for line, value in zip(rows.swapaxes(0, 1), [np.nan, np.inf, -np.inf], strict=False):
            np.fill_diagonal(line, value)
        return rows

    makers = (all_reduce, reduce_scatter)
    cases = [(make(op), spoilt(dtype)) for make in makers for op in OPS for dtype in FLOATS[:3]]
    check_values(device, assignment, cases)


def test_narrow_floats_are_rounded_once(device):
    def column(*values):
        return np.array(values, np.float16)

    jobs = [
        (all_reduce("add").build, [column(2048, 1, 1, 1, 1, 0)]),
        (all_reduce("mean").build, [column(*[60000] * 6)]),
        (all_reduce("mul").build, [column(1024, 1024, 1 / 1024, 1, 1, 1)]),
        (reduce_scatter("square_add").build, [column(64, 1, 1, 1, 1, 0)]),
    ]
    results = run(device, GROUPINGS["all"], jobs)
    assert [result.flat[0] for [result] in results] == [2052, 60000, 1024, 4100]


def test_under_popxl_the_mean_of_integers_truncates(device):
    rows = np.int8([[127, -1, 1], [127, -2, 2]])
    [[mean]] = run(device, [0, 0], [(all_reduce("mean").build, [rows])], popxl)
    assert_same(mean, np.int8([[127, -1, 1]] * 2))


def moves(size):
    """Collectives that compute nothing, each with the shapes to try it on."""
    anything = [(), (0,), (3, 0), (1,), (7,), (2, 3, 5)]
    return [
        *((each, anything) for each in (sharded_slice(), all_gather(), all_gather(0, "new_axis"))),
        *((all_gather(axis, "concat"), [(2, 3, 5), (2, 0, 1)]) for axis in (1, -1)),
        (own_slice(0), [(size,), (0,), (size, 5), (3 * size, 2)]),
        (own_slice(-2), [(3, size, 2), (3, 2 * size, 5), (0, size, 2)]),
        (broadcast(0), anything),
        (broadcast(size - 1), [(7,)]),
        (all_to_all(0, 0), [(size,), (0,), (2 * size, 3)]),
        *((all_to_all(1, axis), [(2, 2 * size, 3), (0, size, 3)]) for axis in (0, 1, -1)),
        (ring(size), anything),
        (permute([]), [(7,)]),
        (permute([(size - 1, 0)]), [(7,)]),
        (permute([(0, k) for k in range(0, size, 2)]), [(7,)]),
    ]


def test_moves(device, assignment, draw):
    cases = []
    for each, shapes in moves(assignment.count(0)):
        cases += [(each, draw(shape)) for shape in shapes]
        cases += [(each, draw(shapes[-1], dtype)) for dtype in (BOOL, FLOAT8, INTEGERS[-1])]
    check_values(device, assignment, cases)


def test_moves_under_popxl(device, draw):
    cases = [(each, draw(shape)) for each, shapes in moves(3) for shape in shapes]
    cases += [(all_gather(), draw((5,), dtype)) for dtype in (BOOL, FLOAT8, BFLOAT16, INTEGERS[0])]
    check_values(device, GROUPINGS["strided"], cases, popxl)


def test_gathering_shards_restores_the_whole(device, assignment, draw):
    def round_trips(t, group):
        shard = collectives.replicated_reduce_scatter(t, "max", group, True)
        sliced = collectives.replica_sharded_slice(all_reduce("max").build(t, group), group)
        assert shard.meta_shape == sliced.meta_shape == t.shape
        # A scalar's meta_shape is empty, as if there were none.
        layout = "auto" if t.rank else "meta_shape"
        wholes = [collectives.replicated_all_gather(x, 0, group, layout) for x in (shard, sliced)]
        assert [whole.meta_shape for whole in wholes] == [(), ()]
        return wholes

    inputs = [draw(shape) for shape in [(), (0,), (3, 0), (1,), (7,), (6, 2), (2, 1, 5)]]
    results = run(device, assignment, [(round_trips, [rows]) for rows in inputs])
    for rows, wholes in zip(inputs, results, strict=True):
        for whole in wholes:
            assert_same(whole, all_reduce("max").expected(assignment, rows))


def test_which_results_are_shards():
    with abele.Ir(replication=2).main_graph:
        whole = ops.init((3, 5), abele.float32)
        shard = collectives.replica_sharded_slice(whole)
        kept = [
            collectives.replicated_all_reduce(shard, "mean"),
            collectives.replicated_all_reduce_(shard),
            collectives.broadcast(shard),
            collectives.permute(shard, []),
            *collectives.all_reduce([shard, shard]),
        ]
        dropped = [
            collectives.replicated_reduce_scatter(whole),
            collectives.replicated_reduce_scatter(shard),
            collectives.replicated_slice(shard),
            collectives.replicated_all_gather(shard, output_shape="concat"),
            collectives.all_to_all(shard),
        ]
    assert {t.meta_shape for t in kept} == {(3, 5)}
    assert {t.meta_shape for t in dropped} == {()}


def test_a_result_has_storage_of_its_own_unless_it_is_in_place(device, assignment, draw):
    def overwrite(t, group):
        before = collectives.broadcast(t, group=group)
        collectives.barrier(group)
        collectives.replicated_all_reduce_(t.T_, group=group)
        collectives.barrier()
        after = collectives.permute(t, [(0, 0)], group)
        after += 1
        return before, t

    rows = draw((2, 3))
    [[before, after]] = run(device, assignment, [(overwrite, [rows])])
    assert_same(before, broadcast(0).expected(assignment, rows))
    assert_same(after, all_reduce().expected(assignment, rows))


def test_the_default_group_is_all_replicas(device, draw):
    rows = draw((REPLICAS, 2))
    tried = [all_reduce(), reduce_scatter(), *(each for each, _ in moves(REPLICAS)[:3])]
    tried += [own_slice(0), broadcast(4), all_to_all(0, 1), ring(REPLICAS)]
    jobs = [(lambda t, _, each=each: each.build(t, None), [rows]) for each in tried]
    for each, [actual] in zip(tried, run(device, GROUPINGS["alone"], jobs), strict=True):
        assert_same(actual, each.expected(GROUPINGS["all"], rows))


def differentiable(size):
    """Collectives whose gradient is the derivative of the sum of all replicas' losses."""
    reductions = [op for op in OPS if op not in ("and", "or")]
    return [
        *((make(op), (5,)) for make in (all_reduce, reduce_scatter) for op in reductions),
        (all_reduce(function=collectives.replicated_all_reduce_), ()),
        (all_gather(), ()),
        (all_gather(1), (2, 2)),
        (all_gather(0, "new_axis"), (2,)),
        (broadcast(size - 1), (3,)),
        (all_to_all(1, 0), (2, size)),
        (ring(size), (3,)),
        (permute([(0, k) for k in range(0, size, 2)]), (3,)),
    ]


def assert_close(actual, expected, case, tolerance=1e-7):
    assert actual.shape == expected.shape, str(case)
    np.testing.assert_allclose(actual, expected, tolerance, tolerance, err_msg=str(case))


class Objective(NamedTuple):
    """Each replica's loss is a weighted sum of the sines of its result."""

    collective: Collective
    assignment: list
    x: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, collective, assignment, shape):
        x = reals((REPLICAS, *shape), seed=0)
        return cls(collective, assignment, x, reals(collective.expected(assignment, x).shape, 1))

    def gradient(self, x, weights, group):
        def loss(t):
            return ops.sum(weights * ops.sin(self.collective.build(ops.identity(t), group)))

        return abele.grad(loss)(x)

    def expected_gradient(self, x, step=1e-5):
        def losses(rows):
            return self.weights * np.sin(self.collective.expected(self.assignment, rows))

        return finite_differences(losses, x, step=step)[0]


def test_gradients(device, assignment):
    cases = [
        Objective.of(each, assignment, shape) for each, shape in differentiable(assignment.count(0))
    ]
    results = run(device, assignment, [(case.gradient, [case.x, case.weights]) for case in cases])
    for case, [actual] in zip(cases, results, strict=True):
        assert_close(actual, case.expected_gradient(case.x), case.collective)


def test_second_derivatives(device):
    def curvature(case, x, weights, direction, group):
        return abele.grad(lambda t: ops.sum(direction * case.gradient(t, weights, group)))(x)

    assignment, step = GROUPINGS["irregular"], 1e-4
    cases = [Objective.of(each, assignment, shape) for each, shape in differentiable(3)]
    jobs = [(partial(curvature, c), [c.x, c.weights, reals(c.x.shape, seed=2)]) for c in cases]
    results = run(device, assignment, jobs)
    for case, (_, (x, _, direction)), [actual] in zip(cases, jobs, results, strict=True):
        above, below = (case.expected_gradient(x + h * direction, step) for h in (step, -step))
        assert_close(actual, (above - below) / (2 * step), case.collective, tolerance=1e-5)


def test_the_gradient_of_a_product_with_zeros(device):
    def gradient(t, group):
        return abele.grad(lambda x: ops.sum(all_reduce("mul").build(x, group)))(t)

    [[actual]] = run(device, [0, 0, 0], [(gradient, [np.float32([[0, 0], [2, 0], [5, 7]])])])
    # Each of the three replicas' losses holds the product.
    assert_same(actual, 3 * np.float32([[10, 0], [0, 0], [0, 0]]))


def called(step, x):
    graph = x.ir.create_graph(step, x)
    for _ in range(3):
        x = ops.call(graph, x)[0]
    return x


def repeated(step, x):
    return ops.repeat(x.ir.create_graph(step, x), 3, x)[0]


def recomputed(step, x):
    return abele.recompute(lambda t: step(step(t)))(abele.recompute(step)(x))


@pytest.mark.parametrize("thrice", [called, repeated, recomputed])
def test_gradients_through_subgraphs(device, thrice):
    assignment, x = GROUPINGS["irregular"], reals((REPLICAS, 3), seed=0)
    chains = [
        [all_reduce("mean")],
        [all_reduce("max")],
        [reduce_scatter(), all_gather()],
        [broadcast(1)],
        [all_to_all(0, 0), ring(3)],
    ]

    def gradient(chain, t, group):
        def step(before):
            return before * ops.sin(
                functools.reduce(lambda y, c: c.build(y, group), chain, before) + 1
            )

        return abele.grad(lambda start: ops.sum(thrice(step, start)))(t)

    def model(chain, rows):
        for _ in range(3):
            rows = rows * np.sin(
                functools.reduce(lambda y, c: c.expected(assignment, y), chain, rows) + 1
            )
        return rows

    results = run(device, assignment, [(partial(gradient, chain), [x]) for chain in chains])
    for chain, [actual] in zip(chains, results, strict=True):
        assert_close(actual, finite_differences(partial(model, chain), x)[0], chain[0])


def pull_back(collective, x, cotangent, group):
    return abele.grad(lambda t: ops.sum(cotangent * collective.build(t, group)))(x)


def pulled_back(device, assignment, cases, module):
    """For each (collective, shape), a gradient for its result and the one that this gives."""
    objectives = [Objective.of(each, assignment, shape) for each, shape in cases]
    jobs = [(partial(pull_back, each.collective), [each.x, each.weights]) for each in objectives]
    results = run(device, assignment, jobs, module)
    return [(each.weights, result) for each, [result] in zip(objectives, results, strict=True)]


@pytest.mark.parametrize("module", [abele, popxl], ids=["abele", "popxl"])
def test_the_gradient_of_a_slice_is_gathered(device, module):
    assignment = GROUPINGS["strided"]
    cases = [(own_slice(1), (2, 6)), (own_slice(0), (3, 2)), (sharded_slice(), (2, 4))]
    kept, dropped, shard = pulled_back(device, assignment, cases, module)
    assert_same(kept[1], all_gather(1).expected(assignment, kept[0]))
    assert_same(dropped[1], all_gather(0, "new_axis").expected(assignment, dropped[0]))
    assert_same(shard[1], all_gather().expected(assignment, shard[0])[:, :8].reshape(-1, 2, 4))


def test_under_popxl_the_gradient_of_a_gather_is_the_own_slice(device):
    assignment = GROUPINGS["strided"]
    cases = [(all_gather(1), (3, 2)), (all_gather(0, "new_axis"), (2,)), (all_gather(), ())]
    results = pulled_back(device, assignment, cases, popxl)
    for axis, (cotangent, actual) in zip((1, 0, 0), results, strict=True):
        assert_same(actual, own_slice(axis).expected(assignment, cotangent))


@pytest.mark.parametrize("module", [abele, popxl], ids=["abele", "popxl"])
def test_gradients_within_a_replica(device, module):
    def gradients(reduce, x, y, u, v, _):
        def loss(pair):
            first, second = reduce(pair)
            return ops.sum(u * first + v * second)

        return abele.grad(loss)([x, y])

    arrays = x, y, u, v = [reals((2, 5), seed) for seed in range(4)]
    local = module.ops.collectives
    expected = {
        local.all_reduce: [u + v] * 2,
        local.all_reduce_identical_inputs: [u + v] * 2,
        partial(local.all_reduce_identical_inputs, op="mean"): [(u + v) / 2] * 2,
        local.all_reduce_identical_grad_inputs: [u, v],
        partial(local.all_reduce, op="mul"): [(u + v) * y, (u + v) * x],
    }
    results = run(device, [0, 0], [(partial(gradients, f), arrays) for f in expected], module)
    for (reduce, wanted), actual in zip(expected.items(), results, strict=True):
        assert_close(np.stack(actual), np.stack(wanted), reduce, tolerance=1e-15)


def test_under_popxl_results_lie_on_the_given_ipus():
    reduce = popxl.ops.collectives.all_reduce
    with popxl.Ir().main_graph, popxl.ipu(1):
        ts = [popxl.variable(1.0), popxl.ops.ipu_copy(popxl.constant(2.0), 3)]
        assert [t.ipu for t in reduce(ts)] == [1, 3]
        assert [t.ipu for t in reduce(ts, [2, 0], "max")] == [2, 0]
        for ipus in ([0], [0, -1], [0, 0.5], 2):
            with pytest.raises(ValueError, match=r"all_reduce: ipus must .*test_collectives.py"):
                reduce(ts, ipus)


def zeros(*shape, dtype=abele.float32):
    return ops.init(shape, dtype)


def foreign_group():
    return abele.Ir(replication=4).replica_grouping()


def pairs_of_replicas():
    return abele.get_ir().replica_grouping(group_size=2)


def shard_of(size):
    return collectives.replica_sharded_slice(zeros(size))


# For each function: the exception, words of its message, and arguments in an Ir of four replicas.
MISTAKES = {
    "replicated_all_reduce": [
        (ValueError, "'square_add', got 'sum'", lambda: [zeros(), "sum"]),
        (TypeError, "float8", lambda: [zeros(dtype=abele.float8_143)]),
        (TypeError, "floating.*int32", lambda: [zeros(dtype=abele.int32), "mean"]),
        (ValueError, "another Ir", lambda: [zeros(), "add", foreign_group()]),
    ],
    "replicated_all_reduce_": [(TypeError, "numeric.*bool", lambda: [zeros(dtype=abele.bool)])],
    "replicated_reduce_scatter": [
        (TypeError, "float8", lambda: [zeros(dtype=abele.float8_e5m2), "or"]),
    ],
    "replicated_slice": [
        (ValueError, r"axis 1 of float32\[4,6\].* 4 equal", lambda: [zeros(4, 6), -1]),
        (ValueError, "axis 0 is out of range", lambda: [zeros()]),
    ],
    "replicated_all_gather": [
        (ValueError, "axis 1 is out of range", lambda: [zeros(3), 1]),
        (ValueError, "an int.* not float", lambda: [zeros(3), 0.0]),
        (ValueError, "'new_axis'.* got 'stack'", lambda: [zeros(3), 0, None, "stack"]),
        (ValueError, "no shard", lambda: [zeros(3), 0, None, "meta_shape"]),
        (ValueError, r"2 shards of 2 .*\[7\]", lambda: [shard_of(7), 0, pairs_of_replicas()]),
        (ValueError, "limit of 32", lambda: [zeros(*[1] * 32), 0, None, "new_axis"]),
        (ValueError, "bytes", lambda: [zeros(2**45)]),
    ],
    "all_to_all": [
        (ValueError, "axis 0 of .* 2 equal", lambda: [zeros(3, 2), 0, 1, pairs_of_replicas()]),
        (ValueError, "axis 2 is out of range", lambda: [zeros(4, 4), 0, 2]),
    ],
    "broadcast": [
        (ValueError, "root 2 .* group of 2", lambda: [zeros(), 2, pairs_of_replicas()]),
        (ValueError, "root -1", lambda: [zeros(), -1]),
    ],
    "permute": [
        (ValueError, "source 4", lambda: [zeros(), [(4, 0)]]),
        (ValueError, "target -1", lambda: [zeros(), [(0, -1)]]),
        (ValueError, "target 1 is named twice", lambda: [zeros(), [(0, 1), (2, 1)]]),
    ],
    "barrier": [(ValueError, "another Ir", lambda: [foreign_group()])],
    "all_reduce": [
        (ValueError, "meta_shapes", lambda: [[shard_of(7), shard_of(8)]]),
        (ValueError, "no tensors", lambda: [[]]),
        (ValueError, r"\[2\] and float32\[1\]", lambda: [[zeros(2), zeros(1)]]),
        (TypeError, "dtypes differ", lambda: [[zeros(), zeros(dtype=abele.int8)]]),
    ],
}


def assert_refused(ir, error, text, function, *arguments, **keywords):
    before = str(ir)
    with pytest.raises(error, match=rf"^{function.__name__}: .*{text}.*test_collectives.py:\d+\)$"):
        function(*arguments, **keywords)
    assert str(ir) == before


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_is_explained_and_changes_nothing(name):
    ir = abele.Ir(replication=4)
    with ir.main_graph:
        for error, text, arguments in MISTAKES[name]:
            assert_refused(ir, error, text, getattr(collectives, name), *arguments())


def test_popxl_refuses_a_grouping_of_no_constant_stride():
    ir = popxl.Ir(replication=REPLICAS)
    refused = partial(assert_refused, ir, NotImplementedError, r"stride.*\[0,1,1,0,0,1\]")
    with ir.main_graph:
        t, group = zeros(3, 3), ir.replica_grouping_from_assignments(GROUPINGS["irregular"])
        for each in [all_reduce(), reduce_scatter(), *(each for each, _ in moves(3))]:
            refused(each.function, t, group=group, **each.options)
        refused(collectives.barrier, group)
