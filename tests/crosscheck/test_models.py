"""Whole models in float32, and their gradients, against PyTorch in float64."""

import numpy as np
import torch
from torch.nn import functional

import abele
from abele import ops

RNG = np.random.default_rng(0)


def weights(**shapes):
    return {name: RNG.normal(0, 0.3, shape).astype(np.float32) for name, shape in shapes.items()}


def check(ours, theirs, parameters, *data):
    loss, gradients = abele.jit(abele.value_and_grad(ours))(parameters, *data)
    leaves = {name: torch.tensor(w).double().requires_grad_() for name, w in parameters.items()}
    expected = theirs(leaves, *map(torch.tensor, data))
    expected.backward()
    np.testing.assert_allclose(loss, expected.item(), rtol=1e-5)
    for name, leaf in leaves.items():
        scale = leaf.grad.abs().max().item()
        np.testing.assert_allclose(gradients[name], leaf.grad, atol=2e-5 * scale, err_msg=name)


def test_a_transformer():
    batch, length, heads, size, words = 3, 17, 4, 6, 50
    width = heads * size

    def ours(p, tokens, labels):
        x = ops.gather(p["embedding"], tokens) + p["positions"]
        mixed = ops.layer_norm(x, p["gain"], p["bias"]) @ p["qkv"]
        q, k, v = ops.split(mixed.reshape((batch, length, 3 * heads, size)), 3, axis=2)
        x += ops.attention(q, k, v, causal=True).reshape(x.shape)
        x += ops.gelu(ops.rms_norm(x, p["gain"]) @ p["up"]) @ p["down"]
        return ops.cross_entropy(x @ p["embedding"].T, labels, ignore_index=0, label_smoothing=0.1)

    def theirs(p, tokens, labels):
        x = p["embedding"][tokens] + p["positions"]
        mixed = functional.layer_norm(x, [width], p["gain"], p["bias"]) @ p["qkv"]
        q, k, v = mixed.reshape(batch, length, 3 * heads, size).transpose(1, 2).chunk(3, dim=1)
        attended = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + attended.transpose(1, 2).reshape(x.shape)
        hidden = functional.rms_norm(x, [width], p["gain"], 1e-6) @ p["up"]
        x = x + functional.gelu(hidden, approximate="tanh") @ p["down"]
        logits = (x @ p["embedding"].T).transpose(1, 2)
        return functional.cross_entropy(logits, labels, ignore_index=0, label_smoothing=0.1)

    parameters = weights(
        embedding=(words, width),
        positions=(length, width),
        gain=width,
        bias=width,
        qkv=(width, 3 * width),
        up=(width, 40),
        down=(40, width),
    )
    check(ours, theirs, parameters, *RNG.integers(0, words, (2, batch, length)))


def test_a_convolutional_network():
    def ours(p, images):
        x = ops.conv(images, p["first"], padding=(1, 1, 1, 1))
        x = ops.relu(ops.batch_norm(x, p["gain"], p["bias"], p["bias"], p["gain"])[0])
        x = ops.max_pool(x, (3, 3), (2, 2), (1, 1, 1, 1))
        x = ops.group_norm(ops.conv(x, p["second"], groups=2), p["gain"], p["bias"], 4)
        x = ops.conv_transpose(ops.swish(x), p["third"], stride=(2, 2))
        x = ops.interpolate(x, (1, 1, 1.5, 2), "linear")
        return ops.mean(ops.average_pool(x, (2, 2)) ** 2)

    def theirs(p, images):
        x = functional.conv2d(images, p["first"], padding=1)
        x = functional.batch_norm(x, None, None, p["gain"], p["bias"], training=True).relu()
        x = functional.max_pool2d(x, 3, 2, 1)
        x = functional.conv2d(x, p["second"], groups=2)
        x = functional.group_norm(x, 4, p["gain"], p["bias"])
        x = functional.conv_transpose2d(functional.silu(x), p["third"], stride=2)
        x = functional.interpolate(x, scale_factor=(1.5, 2), mode="bilinear")
        return (functional.avg_pool2d(x, 2, 1) ** 2).mean()

    parameters = weights(
        first=(8, 3, 3, 3), second=(8, 4, 3, 3), third=(8, 5, 2, 2), gain=8, bias=8
    )
    check(ours, theirs, parameters, RNG.normal(size=(4, 3, 19, 14)))


def test_a_recurrent_network():
    def ours(p, xs):
        def step(h, x):
            reset_x, update_x, new_x = ops.split(x @ p["input"].T, 3, axis=1)
            reset_h, update_h, new_h = ops.split(h @ p["hidden"].T, 3, axis=1)
            new = ops.tanh(new_x + ops.sigmoid(reset_x + reset_h) * new_h)
            h = new + ops.sigmoid(update_x + update_h) * (h - new)
            return h, h

        return ops.sumsquare(ops.scan(step, p["start"], xs)[1])

    def theirs(p, xs):
        layer = torch.nn.GRU(5, 9, bias=False)
        given = {"weight_ih_l0": p["input"], "weight_hh_l0": p["hidden"]}
        return (torch.func.functional_call(layer, given, (xs, p["start"][None]))[0] ** 2).sum()

    parameters = weights(input=(27, 5), hidden=(27, 9), start=(4, 9))
    check(ours, theirs, parameters, RNG.normal(size=(30, 4, 5)))
