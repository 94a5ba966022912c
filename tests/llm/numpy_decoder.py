"""The tiny models' logits in float64, one sequence at a time and with no cache."""

import numpy as np

from families import CONFIGS

RENAMED = {
    "transformer.wte": "model.embed_tokens",
    "transformer.ln_f": "model.norm",
    "transformer.h": "model.layers",
    "ln_1": "input_layernorm",
    "ln_2": "post_attention_layernorm",
    "attn.c_attn": "self_attn.W_pack",
    "attn.c_proj": "self_attn.o_proj",
    "w1": "up_proj",
    "w2": "gate_proj",
    "c_proj": "down_proj",
}
# Llama 3's wavelengths here are 6.3, 29.7, 140 and 664, against limits of 16 and 64.
BLEND = (64 / (2 * np.pi * 500**0.25) - 1) / 3
FREQUENCIES = {
    "llama": 500 ** -np.arange(0, 1, 0.25) * [1, BLEND + (1 - BLEND) / 8, 1 / 8, 1 / 8],
    "llama-biased": np.array([0.5, 0.005]),
    "qwen": np.array([1, 0.01]),
    "baichuan2-13b": np.array([]),
}
SLOPES_OF_SIX_HEADS = 2.0 ** -np.array([2, 4, 6, 8, 1, 3])


def as_llama(weights):
    renamed = {}
    for name, array in weights.items():
        key = name
        for old, new in RENAMED.items():
            key = key.replace(old, new)
        renamed[key] = array.astype(np.float64)
    return renamed


def turned(x, frequencies):
    n = len(frequencies)
    z = (x[..., :n] + 1j * x[..., n : 2 * n]) * np.exp(
        1j * np.arange(len(x))[:, None, None] * frequencies
    )
    return np.concatenate([z.real, z.imag, x[..., 2 * n :]], -1)


def logits(name, weights, tokens):
    p, size = as_llama(weights), CONFIGS[name].get("head_dim", 8)
    frequencies = FREQUENCIES.get(name, np.array([1, 0.1, 0.01, 0.001]))
    ahead = np.arange(len(tokens)) - np.arange(len(tokens))[:, None]

    def norm(x, key):
        return x / np.sqrt(np.mean(x * x, 1, keepdims=True) + 1e-5) * p[f"{key}.weight"]

    def linear(x, key):
        return x @ p[f"{key}.weight"].T + p.get(f"{key}.bias", 0)

    x = p["model.embed_tokens.weight"][tokens]
    for layer in ("model.layers.0", "model.layers.1"):
        h, own = norm(x, f"{layer}.input_layernorm"), f"{layer}.self_attn"
        is_packed = f"{own}.W_pack.weight" in p
        parts = (
            np.split(linear(h, f"{own}.W_pack"), 3, 1)
            if is_packed
            else [linear(h, f"{own}.{n}_proj") for n in "qkv"]
        )
        q, k, v = (part.reshape(len(x), -1, size) for part in parts)
        k, v = (each.repeat(6 // each.shape[1], 1) for each in (k, v))
        scores = (
            np.einsum("qhd,khd->hqk", turned(q, frequencies), turned(k, frequencies)) / size**0.5
        )
        if name == "baichuan2-13b":
            scores += SLOPES_OF_SIX_HEADS[:, None, None] * ahead
        window = 5 if (name, layer) == ("qwen2", "model.layers.1") else len(x)
        shares = np.exp(np.where((ahead <= 0) & (ahead > -window), scores, -np.inf))
        mixed = np.einsum("hqk,khd->qhd", shares / shares.sum(2, keepdims=True), v)
        x = x + linear(mixed.reshape(len(x), -1), f"{own}.o_proj")
        h = norm(x, f"{layer}.post_attention_layernorm")
        gate = linear(h, f"{layer}.mlp.gate_proj")
        x = x + linear(
            gate / (1 + np.exp(-gate)) * linear(h, f"{layer}.mlp.up_proj"), f"{layer}.mlp.down_proj"
        )
    head = p.get("lm_head.weight", p["model.embed_tokens.weight"])
    if name == "baichuan2-13b":
        head = head / np.linalg.norm(head, axis=1, keepdims=True)
    return norm(x, "model.norm") @ head.T
