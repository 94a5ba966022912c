"""Layers and optimizers follow PyTorch's losses for 50 steps, from the same state_dict."""

import math

import numpy as np
import pytest
import torch
from torch import nn as tn
from torch.nn import functional

import abele
from abele import nn, ops, optim

STEPS = 50


class Theirs(tn.Module):
    def __init__(self, forward, **layers):
        super().__init__()
        self.run = forward
        for name, layer in layers.items():
            self.add_module(name, layer)

    def forward(self, x):
        return self.run(self, x)


class Ours(nn.Module):
    def __init__(self, forward, **layers):
        self.run = forward
        for name, layer in layers.items():
            setattr(self, name, layer)

    def forward(self, x):
        return self.run(self, x)


def mlp():
    ours = nn.Sequential(
        nn.Linear(6, 16),
        nn.LayerNorm(16),
        ops.tanh,
        nn.Linear(16, 16, bias=False),
        nn.RMSNorm(16),
        nn.Linear(16, 4),
    )
    theirs = tn.Sequential(
        tn.Linear(6, 16),
        tn.LayerNorm(16),
        tn.Tanh(),
        tn.Linear(16, 16, bias=False),
        tn.RMSNorm(16, 1e-6),
        tn.Linear(16, 4),
    )
    return ours, theirs, (6,)


def conv1d():
    def layers(kit):
        return kit.Conv1d(4, 8, 3, stride=2, padding=1, dilation=2, groups=2), kit.GroupNorm(2, 8)

    ours = nn.Sequential(*layers(nn), ops.tanh, lambda x: x.reshape((-1, 32)), nn.Linear(32, 4))
    return ours, tn.Sequential(*layers(tn), tn.Tanh(), tn.Flatten(), tn.Linear(32, 4)), (4, 10)


def conv2d():
    def conv(kit):
        return kit.Conv2d(2, 4, (3, 2), padding=(1, 0), bias=False)

    ours = nn.Sequential(
        conv(nn), nn.BatchNorm(4), ops.tanh, lambda x: x.reshape((-1, 48)), nn.Linear(48, 4)
    )
    return (
        ours,
        tn.Sequential(conv(tn), tn.BatchNorm2d(4), tn.Tanh(), tn.Flatten(), tn.Linear(48, 4)),
        (2, 4, 4),
    )


def attention():
    def layers(kit, **options):
        return {
            "embed": kit.Embedding(9, 8, padding_idx=0),
            "mix": kit.MultiheadAttention(8, 2, **options),
            "head": kit.Linear(8, 4),
        }

    def ours(m, tokens):
        x = m.embed(tokens)
        return m.head(ops.mean(x + m.mix(x, causal=True), 1))

    def theirs(m, tokens):
        x = m.embed(tokens)
        return m.head((x + m.mix(x, x, x, attn_mask=torch.ones(5, 5).triu(1).bool())[0]).mean(1))

    return Ours(ours, **layers(nn)), Theirs(theirs, **layers(tn, batch_first=True)), None


def recurrent(name):
    def layers(kit, **options):
        return {
            "cell": getattr(kit, name)(3, 5, 2, bidirectional=True, **options),
            "head": kit.Linear(10, 4),
        }

    def forward(m, x):
        return m.head(m.cell(x)[0][:, 3])

    return Ours(forward, **layers(nn)), Theirs(forward, **layers(tn, batch_first=True)), (6, 3)


MODELS = {
    "mlp": mlp,
    "conv1d": conv1d,
    "conv2d": conv2d,
    "attention": attention,
    "gru": lambda: recurrent("GRU"),
    "lstm": lambda: recurrent("LSTM"),
}


def sgd(ours, theirs):
    options = {"lr": 0.05, "momentum": 0.9, "weight_decay": 0.01}
    return optim.SGD(ours, **options), torch.optim.SGD(theirs.parameters(), **options), None


def nesterov(ours, theirs):
    options = {"lr": 0.05, "momentum": 0.8, "nesterov": True}
    optimizer = torch.optim.SGD(theirs.parameters(), **options)
    schedule = torch.optim.lr_scheduler.StepLR(optimizer, 20, 0.5)
    return optim.SGD(ours, schedule=optim.step_decay(20, 0.5), **options), optimizer, schedule


def adamw(ours, theirs):
    """With groups, a schedule and clipping. So large an eps keeps a gradient of noise harmless."""
    options = {"lr": 0.01, "betas": (0.9, 0.95), "eps": 1e-5, "weight_decay": 0.1}
    named = dict(theirs.named_parameters())
    biases = [named.pop(name) for name in list(named) if "bias" in name]
    groups = [{"params": biases, "lr": 0.02, "weight_decay": 0}, {"params": named.values()}]
    optimizer = torch.optim.AdamW(groups, **options)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, STEPS)
    more = {
        "groups": [optim.Group("*bias*", 0.02, 0)],
        "schedule": optim.cosine(STEPS),
        "max_grad_norm": 0.5,
    }
    return optim.AdamW(ours, **options, **more), optimizer, schedule


@pytest.mark.parametrize("optimizers", [sgd, nesterov, adamw])
@pytest.mark.parametrize("model", MODELS)
def test_fifty_steps(model, optimizers):
    torch.manual_seed(0)
    ours, theirs, shape = MODELS[model]()
    ours.load(theirs.state_dict())
    theirs.double()
    our_optimizer, their_optimizer, schedule = optimizers(ours, theirs)
    step = abele.jit(lambda x, y: our_optimizer.minimize(lambda: ops.cross_entropy(ours(x), y)))

    for number in range(STEPS):
        x = torch.randn(16, *shape).double() if shape else torch.randint(9, (16, 5))
        y = (x.flatten(1)[:, 1] > (0 if shape else 4)).long() * 3
        loss = functional.cross_entropy(theirs(x), y)
        their_optimizer.zero_grad()
        loss.backward()
        tn.utils.clip_grad_norm_(theirs.parameters(), 0.5 if optimizers is adamw else math.inf)
        their_optimizer.step()
        if schedule:
            schedule.step()
        assert step(x, y)["loss"] == pytest.approx(loss.item(), rel=1e-4), number

    np.testing.assert_allclose(abele.jit(ours)(x), theirs.eval()(x).detach(), atol=1e-4)
    for name, value in theirs.state_dict().items():
        np.testing.assert_allclose(
            ours.parameters_and_state()[name].value, value, atol=1e-4, err_msg=name
        )


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("Linear", (300, 200)),
        ("Embedding", (200, 200)),
        ("Conv2d", (20, 300, 3)),
        ("LayerNorm", (9,)),
        ("GroupNorm", (3, 9)),
        ("MultiheadAttention", (200, 4)),
        ("GRU", (100, 100)),
        ("LSTM", (100, 100)),
    ],
)
def test_initial_values_have_the_same_distribution(name, sizes):
    torch.manual_seed(0)
    nn.manual_seed(0)
    ours, theirs = getattr(nn, name)(*sizes).parameters(), getattr(tn, name)(*sizes).state_dict()
    assert {key: p.shape for key, p in ours.items()} == {key: t.shape for key, t in theirs.items()}
    for key, expected in theirs.items():
        points = np.quantile(expected, [0.1, 0.3, 0.5, 0.7, 0.9])
        shares = [
            [np.mean(x <= point) for point in points] for x in (ours[key].value, expected.numpy())
        ]
        # Kolmogorov and Smirnov's bound for two samples, at a level of 1 in 10,000.
        np.testing.assert_allclose(
            *shares,
            atol=2.23 * math.sqrt(2 / expected.numel()) if expected.std() else 0,
            err_msg=key,
        )
