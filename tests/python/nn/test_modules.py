"""Modules name, freeze, save and load their parameters, and programs keep in step with them."""

import copy
import gc
import re

import numpy as np
import pytest
import safetensors.numpy

import abele
from abele import nn, ops

X = np.arange(6, dtype=np.float32).reshape(2, 3)


class Net(nn.Module):
    def __init__(self):
        self.gain = nn.Parameter(np.ones(3))
        self.body = nn.Sequential(nn.Linear(3, 4), ops.relu, nn.BatchNorm(4))
        self.head = nn.Linear(4, 2, bias=False)

    def forward(self, x):
        return self.head(self.body(x * self.gain))


def values(module):
    return {name: parameter.value for name, parameter in module.parameters_and_state().items()}


def frozen(module):
    return [name for name, parameter in module.parameters().items() if parameter.frozen]


def test_names():
    net = Net()
    weights = [
        "gain",
        "body.0.weight",
        "body.0.bias",
        "body.2.weight",
        "body.2.bias",
        "head.weight",
    ]
    assert list(net.parameters()) == weights
    state = {"body.2.running_mean", "body.2.running_var", "body.2.num_batches_tracked"}
    assert set(net.parameters_and_state()) == state | set(weights)
    assert net.body[0].weight is net.parameters()["body.0.weight"]
    assert repr(net.head.weight) == "Parameter[head.weight float32[2,4]]"
    assert net.head.bias is None


def test_variables_get_the_names(ir):
    net = Net()
    net(abele.constant(X))
    names = {variable.name for variable in ir.main_graph.variables}
    assert names == set(net.parameters_and_state()) - {"body.2.num_batches_tracked"}


def test_attributes_come_and_go():
    net = Net()
    net.head.bias = nn.Parameter([1.0, 2.0])
    net.body = None
    del net.gain
    assert list(net.parameters()) == ["head.weight", "head.bias"]
    net.head.weight.value = np.zeros((2, 4))
    assert abele.jit(net.head)(np.ones(4)).tolist() == [1, 2]
    assert not hasattr(net, "gain")


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("gain", np.ones(3), "is a Parameter, not a ndarray"),
        ("layers", [nn.Dropout()], "see ModuleList"),
        ("layers", {"a": nn.Parameter(1.0)}, "would hide"),
        ("save", nn.Parameter(1.0), "is taken"),
    ],
)
def test_assignments_that_would_lose_a_parameter(name, value, message):
    with pytest.raises(TypeError, match=message):
        setattr(Net(), name, value)


def test_a_module_cannot_hold_itself_or_be_copied():
    net = Net()
    with pytest.raises(ValueError, match="inside itself"):
        net.head.owner = net
    with pytest.raises(TypeError, match="use its save and load"):
        copy.deepcopy(net)


def test_freezing():
    net = Net()
    net.freeze("body", "*.weight")
    net.unfreeze("body.[01].*")
    assert frozen(net) == ["body.2.weight", "body.2.bias", "head.weight"]
    with pytest.raises(ValueError, match=r"'bod' matches none of 'gain', 'body\.0\.weight'"):
        net.unfreeze("head", "bod")
    assert "head.weight" in frozen(net)


def test_saving_and_loading(tmp_path):
    net, other = Net(), Net()
    net.save(tmp_path / "net", {"format": "pt"})
    np.testing.assert_equal(safetensors.numpy.load_file(tmp_path / "net"), values(net))
    assert other.load(tmp_path / "net") == ([], [])
    (tmp_path / "net").write_bytes(b"")
    np.testing.assert_equal(values(other), values(net))


def test_a_load_that_fails_changes_nothing():
    net = Net()
    before, new = values(net), values(Net())
    with pytest.raises(ValueError, match=r"'head.weight' is float32\[2,4\], but .*\[4,2\]"):
        net.load({**new, "head.weight": new["head.weight"].T})
    del new["gain"]
    with pytest.raises(ValueError, match="missing: 'gain'; unknown: 'extra'"):
        net.load({**new, "extra": 1})
    np.testing.assert_equal(values(net), before)
    assert net.load({**new, "extra": 1}, strict=False) == (["gain"], ["extra"])


def test_a_tied_parameter_is_listed_once_and_gets_both_gradients():
    model = nn.Sequential(nn.Linear(1, 1, bias=False), nn.Linear(1, 1, bias=False))
    model[1].weight = model[0].weight
    model.load({"1.weight": [[3.0]]})
    assert list(model.parameters()) == ["0.weight"]
    loss, gradients = abele.jit(nn.value_and_grad(model, model.parameters()))(np.ones(1))
    assert (loss.item(), gradients["0.weight"].item()) == (9, 6)
    with pytest.raises(ValueError, match="their values differ"):
        model.load({"0.weight": [[1.0]], "1.weight": [[2.0]]})


def test_a_parameter_reads_as_a_tensor():
    w = nn.Parameter(X)
    results = abele.jit(
        lambda x: [x @ w.T, 1 - w, X * w, w[1], ops.sum(w), -w + w**2, ops.add(x, w)]
    )(X)
    np.testing.assert_equal(results, [X @ X.T, 1 - X, X * X, X[1], X.sum(), X * X - X, 2 * X])


def test_programs_share_the_present_value(device):
    count = nn.Parameter.state(np.int32(0))
    advance = abele.jit(lambda: count.assign(count + 1), device)
    double = abele.jit(lambda: count.assign(count * 2), device)
    read = abele.jit(count.tensor, device)
    for step in (advance, read, advance, double, advance):
        step()
    assert (read(), count.value) == (5, 5)
    count.value = 10
    advance()
    del advance
    gc.collect()
    assert read() == 11


def test_a_link_serves_a_session_of_your_own():
    count = nn.Parameter.state(np.int32(1))
    ir = abele.Ir()
    with ir.main_graph:
        count.assign(count * 3)
    session = abele.Session(ir)
    link = nn.Link(session)
    count.value = 2
    link.push()
    session.run()
    link.pull()
    assert count.value == 6


def test_a_value_is_read_only():
    with pytest.raises(ValueError, match="read-only"):
        nn.Parameter(X).value[0] = 1


def test_seeds_decide_the_initial_values():
    def drawn(seed):
        nn.manual_seed(seed)
        first, second = nn.Linear(3, 3), nn.Linear(3, 3)
        return second.weight.value.tolist(), first.weight.value.tolist()

    assert drawn(1) == drawn(1)
    assert len({str(weights) for seed in (1, 2) for weights in drawn(seed)}) == 4


class Block(nn.Module):
    def __init__(self):
        self.norm, self.up, self.drop = nn.LayerNorm(8), nn.Linear(8, 8), nn.Dropout(0.5)
        self.table = np.random.default_rng(self.up.bias.value.view(np.uint32)).uniform(size=8)

    def forward(self, x):
        for _ in range(6):
            x = x + self.drop(ops.gelu(self.up(self.norm(x)))) * self.table
        return x


def gradient_program(model, call):
    ir = abele.Ir()
    with ir.main_graph, nn.mode(training=True, seed=abele.constant(np.uint32([1, 2]))):
        x = ops.host_load(abele.h2d_stream((4, 8), abele.float32))
        loss, grads = nn.value_and_grad(lambda: ops.mean(call(x)), model.parameters())()
        for result in (loss, *grads.values()):
            ops.host_store(abele.d2h_stream(result.shape, result.dtype), result)
    return abele.Session(ir)


def test_equal_blocks_are_compiled_once():
    def kernels(depth):
        model = nn.Sequential(*(Block() for _ in range(depth)))
        return gradient_program(model, model).stats()["kernels"]

    assert kernels(9) == kernels(3)


def test_blocks_give_what_they_would_inline():
    model = nn.Sequential(Block(), Block(), Block())

    def inline(x):
        for block in model:
            x = block.forward(x)
        return x

    x = np.random.default_rng(0).normal(size=(4, 8))
    sessions = gradient_program(model, model), gradient_program(model, inline)
    shared, plain = (each.run(dict.fromkeys(each.expected_inputs(), x)) for each in sessions)
    for actual, expected in zip(shared.values(), plain.values(), strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-5)


@pytest.mark.usefixtures("ir")
@pytest.mark.parametrize(
    "layer", [nn.Linear(5, 1), nn.Conv1d(1, 1, 1), nn.GRU(5, 1), nn.LayerNorm(5)]
)
def test_errors_name_the_users_line(layer):
    with pytest.raises((ValueError, TypeError), match=re.escape(f"({__file__}:")):
        layer(abele.constant(X))


def test_a_selection_has_the_very_parameters():
    net = Net()
    chosen = net.select("head", "body.0.b*").parameters()
    assert chosen == {"body.0.bias": net.body[0].bias, "head.weight": net.head.weight}


def test_narrow_weights_are_widened_as_they_are_read(tmp_path):
    layer, other = nn.Linear(3, 2), nn.Linear(3, 2)
    layer.cast(abele.bfloat16, "weight")
    layer.save(tmp_path / "layer")
    other.load(tmp_path / "layer", keep_dtypes=True, mmap=True)
    assert (other.weight.dtype, other.bias.dtype) == (abele.bfloat16, abele.float32)
    expected = X @ layer.weight.value.astype(np.float64).T + layer.bias.value
    np.testing.assert_allclose(abele.jit(other)(X), expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("dtype", "error"), [(abele.float8_e4m3fn, 2**-4), (abele.float8_152, 2**-3)]
)
def test_quantised_rows_keep_their_relative_accuracy(device, dtype, error):
    model = nn.Sequential(nn.Embedding(4, 3), nn.Linear(3, 4, bias=False))
    table = np.float32([[1, -0.3, 0.7], [2e-9, 3e-9, -1e-9], [0, 0, 0], [4e8, 1e8, 9e7]])
    model[1].weight = model[0].weight
    model[0].weight.value = table
    before = abele.jit(model[0], device)
    before(np.arange(4))
    nn.quantise(model, dtype=dtype, device=device)
    assert (model[0].weight.dtype, model[1].weight) == (dtype, model[0].weight)
    rows = abele.jit(model[0], device)(np.arange(4))
    np.testing.assert_allclose(rows, table, rtol=error)
    np.testing.assert_allclose(abele.jit(model[1], device)(np.eye(3)), rows.T, rtol=1e-6)
    np.testing.assert_array_equal(before(np.arange(4)), table)
