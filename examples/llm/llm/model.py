"""The decoder that all four families share, under each one's names."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import abele
from abele import Tensor, nn, ops
from llm.architecture import Architecture


class Cache(NamedTuple):
    """One layer's keys and values, each (batch, capacity, heads, size)."""

    keys: Tensor
    values: Tensor


class Past(NamedTuple):
    """What some tokens continue. They go into the caches from `start` on.

    So that all prompts end together, each row begins with its `padding`, which nothing sees.
    """

    caches: Sequence[Cache]
    start: Tensor
    padding: Tensor


class View(NamedTuple):
    """How the queries of a layer see the keys. Without a mask, they see all before them."""

    positions: Tensor | None
    mask: Tensor | None
    bias: Tensor | None
    start: Tensor | None


class _Named(nn.Module):
    """A module whose children have the names that a family gives them."""

    def __init__(self, sizes: Architecture) -> None:
        self.sizes, self.names = sizes, sizes.names

    def __getitem__(self, name: str) -> Any:
        return getattr(self, name)

    def __setitem__(self, name: str, child: nn.Module) -> None:
        setattr(self, name, child)


class Attention(_Named):
    def __init__(self, sizes: Architecture) -> None:
        super().__init__(sizes)
        self.widths = [n * sizes.head_size for n in (sizes.heads, sizes.kv_heads, sizes.kv_heads)]
        widths = self.widths if len(self.names.qkv) > 1 else [sum(self.widths)]
        for name, width in zip(self.names.qkv, widths, strict=True):
            self[name] = nn.Linear(sizes.width, width, sizes.has_qkv_bias)
        self[self.names.out] = nn.Linear(self.widths[0], sizes.width, sizes.has_out_bias)

    def forward(self, x: Tensor, view: View, cache: Cache | None) -> Any:
        parts = [self[name](x) for name in self.names.qkv]
        if len(parts) == 1:
            parts = ops.split(parts[0], self.widths, 2)
        q, k, v = (part.reshape((*x.shape[:2], -1, self.sizes.head_size)) for part in parts)
        q, k = self._turned(q, view), self._turned(k, view)
        if cache and view.start is not None:
            for held, latest in zip(cache, (k, v), strict=True):
                ops.dynamic_update_(held, view.start, latest, [1], [x.shape[1]], no_overlap=False)
            k, v = cache
        mixed = ops.attention(q, k, v, view.mask, view.bias, causal=view.mask is None)
        return self[self.names.out](mixed.reshape((*x.shape[:2], -1)))

    def _turned(self, t: Tensor, view: View) -> Tensor:
        frequencies = self.sizes.frequencies
        if not frequencies:
            return t
        count = 2 * len(frequencies)
        if count == self.sizes.head_size:
            return ops.rope(t, view.positions, frequencies=frequencies)
        turned = ops.rope(t[..., :count], view.positions, frequencies=frequencies)
        return ops.concat([turned, t[..., count:]], 3)


class Mlp(_Named):
    def __init__(self, sizes: Architecture) -> None:
        super().__init__(sizes)
        for name in (self.names.gate, self.names.up):
            self[name] = nn.Linear(sizes.width, sizes.mlp_width, sizes.has_mlp_bias)
        self[self.names.down] = nn.Linear(sizes.mlp_width, sizes.width, sizes.has_mlp_bias)

    def forward(self, x: Tensor) -> Any:
        return self[self.names.down](ops.swish(self[self.names.gate](x)) * self[self.names.up](x))


class Block(_Named):
    def __init__(self, sizes: Architecture) -> None:
        super().__init__(sizes)
        self[self.names.attention_norm] = nn.RMSNorm(sizes.width, sizes.norm_eps)
        self[self.names.attention] = Attention(sizes)
        self[self.names.mlp_norm] = nn.RMSNorm(sizes.width, sizes.norm_eps)
        self.mlp = Mlp(sizes)

    def forward(self, x: Tensor, view: View, cache: Cache | None) -> Any:
        x = x + self[self.names.attention](self[self.names.attention_norm](x), view, cache)
        return x + self.mlp(self[self.names.mlp_norm](x))


class Body(_Named):
    def __init__(self, sizes: Architecture) -> None:
        super().__init__(sizes)
        self[self.names.embedding] = nn.Embedding(sizes.vocabulary, sizes.width)
        self[self.names.layers] = nn.ModuleList(Block(sizes) for _ in sizes.windows)
        self[self.names.last_norm] = nn.RMSNorm(sizes.width, sizes.norm_eps)

    def forward(self, tokens: Tensor, past: Past | None, recompute: bool) -> Any:
        windows = self.sizes.windows
        views = {each: self._view(tokens.shape[1], each, past) for each in dict.fromkeys(windows)}
        x = self[self.names.embedding](tokens)
        for i, block in enumerate(self[self.names.layers]):
            call = abele.recompute(block) if recompute else block
            x = call(x, views[windows[i]], past.caches[i] if past else None)
        return self[self.names.last_norm](x)

    def _view(self, length: int, window: int | None, past: Past | None) -> View:
        queries = ops.arange(length) + past.start if past else ops.arange(length)
        keys = ops.arange(past.caches[0].keys.shape[1] if past else length)
        distances = queries[:, None] - keys
        mask = bias = None
        if past or window:
            mask = (distances >= 0) & (distances < window) if window else distances >= 0
        if not self.sizes.frequencies:
            slopes = abele.constant(self.sizes.alibi_slopes())
            bias = -slopes[:, None, None] * ops.cast(distances, abele.float32)
        if not past or mask is None:
            return View(None, mask, bias, None)
        mask = mask & (keys >= past.padding[:, None, None, None])
        return View(queries - past.padding[:, None], mask, bias, past.start.reshape((1,)))


class LanguageModel(_Named):
    def __init__(self, sizes: Architecture) -> None:
        super().__init__(sizes)
        self[self.names.body] = body = Body(sizes)
        self.lm_head = nn.Linear(sizes.width, sizes.vocabulary, bias=False)
        if sizes.is_tied:
            self.lm_head.weight = body[self.names.embedding].weight

    def read(self, tokens: Tensor, past: Past | None = None, recompute: bool = False) -> Any:
        """The features of each of (batch, length) tokens."""
        return self[self.names.body](tokens, past, recompute)

    def forward(self, tokens: Tensor, past: Past | None = None, recompute: bool = False) -> Tensor:
        """The logits of the token after each, in float32."""
        features = self.read(tokens, past, recompute)
        if not self.sizes.normalizes_head:
            return ops.cast(self.lm_head(features), abele.float32)
        # The scales of a quantised head would cancel.
        head = self.lm_head.weight
        lengths = ops.clip(ops.l2(ops.cast(head.master(), abele.float32), 1), min=1e-12)
        return ops.matmul(features, head.T, abele.float32) / lengths

    def new_caches(self, batch: int, capacity: int) -> list[Cache]:
        shape = (batch, capacity, self.sizes.kv_heads, self.sizes.head_size)
        dtype = nn.compute_dtype()
        return [Cache(ops.init(shape, dtype), ops.init(shape, dtype)) for _ in self.sizes.windows]
