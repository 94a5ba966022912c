"""The encoder of mT5 as a text tower. Its names are those of Transformers."""

import math

import numpy as np

import abele
from abele import Tensor, nn, ops
from clip.architecture import T5Sizes
from clip.text import is_text
from clip.transformer import normal

_BUCKETS = 32


def bucket_of(distance: int) -> int:
    """Near keys have a bucket each. Beyond 8, each doubling of the distance has two."""
    reach = abs(distance)
    # In integers, since 2 log2(reach / 8) is whole at each power of two.
    far = 8 + (reach * reach // 64).bit_length() - 1
    return _BUCKETS // 2 * (distance > 0) + (reach if reach < 8 else min(far, 15))


def _linear(inputs: int, outputs: int, scale: float = 1) -> nn.Linear:
    layer = nn.Linear(inputs, outputs, bias=False)
    layer.weight = normal((outputs, inputs), scale / math.sqrt(inputs))
    return layer


class Attention(nn.Module):
    """Its scores are not scaled: the queries' weights start smaller instead."""

    def __init__(self, sizes: T5Sizes) -> None:
        inner = sizes.heads * sizes.head_width
        self.q = _linear(sizes.width, inner, sizes.head_width**-0.5)
        self.k, self.v = _linear(sizes.width, inner), _linear(sizes.width, inner)
        self.o = _linear(inner, sizes.width)
        self.dropout = nn.Dropout(sizes.dropout)
        self._heads = sizes.heads

    def forward(self, x: Tensor, bias: Tensor) -> Tensor:
        batch, length = x.shape[:2]
        q, k, v = (
            layer(x).reshape((batch, length, self._heads, -1)) for layer in (self.q, self.k, self.v)
        )
        scores = ops.matmul(q.transpose((0, 2, 1, 3)), k.transpose((0, 2, 3, 1)), abele.float32)
        weights = nn.to_compute_dtype(self.dropout(ops.softmax(scores + bias)))
        mixed = ops.einsum("bhqk,bkhd->bqhd", weights, v)
        return self.o.forward(mixed.reshape((batch, length, -1)))


class GatedMlp(nn.Module):
    def __init__(self, sizes: T5Sizes) -> None:
        self.wi_0 = _linear(sizes.width, sizes.hidden)
        self.wi_1 = _linear(sizes.width, sizes.hidden)
        self.wo = _linear(sizes.hidden, sizes.width)
        self.dropout = nn.Dropout(sizes.dropout)

    def forward(self, x: Tensor) -> Tensor:
        return self.wo.forward(self.dropout(ops.gelu(self.wi_0(x)) * self.wi_1(x)))


class Residual(nn.Module):
    def __init__(self, sizes: T5Sizes, name: str, branch: nn.Module) -> None:
        setattr(self, name, branch)
        self.layer_norm = nn.RMSNorm(sizes.width)
        self.dropout = nn.Dropout(sizes.dropout)
        self._branch = branch.__call__

    def forward(self, x: Tensor, *more: Tensor) -> Tensor:
        # The sums outgrow float16, so they stay in float32.
        change = self.dropout(self._branch(self.layer_norm(x), *more))
        return x + ops.cast(change, x.dtype)


class Block(nn.Module):
    def __init__(self, sizes: T5Sizes) -> None:
        attention = Residual(sizes, "SelfAttention", Attention(sizes))
        self.layer = nn.ModuleList([attention, Residual(sizes, "DenseReluDense", GatedMlp(sizes))])

    def forward(self, x: Tensor, bias: Tensor) -> Tensor:
        result: Tensor = self.layer[1](self.layer[0](x, bias))
        return result


class Encoder(nn.Module):
    def __init__(self, sizes: T5Sizes) -> None:
        self.embed_tokens = nn.Embedding(sizes.vocab_size, sizes.width)
        self.block = nn.ModuleList(Block(sizes) for _ in range(sizes.layers))
        self.final_layer_norm = nn.RMSNorm(sizes.width)
        self.dropout = nn.Dropout(sizes.dropout)
        # The first block holds what all of them use.
        biases = nn.Embedding(_BUCKETS, sizes.heads)
        biases.weight = normal((_BUCKETS, sizes.heads), sizes.width**-0.5)
        self.block[0].layer[0].SelfAttention.relative_attention_bias = biases

    def forward(self, tokens: Tensor) -> Tensor:
        places = range(tokens.shape[1])
        buckets = np.array([[bucket_of(key - query) for key in places] for query in places])
        table = self.block[0].layer[0].SelfAttention.relative_attention_bias.weight.master()
        bias = ops.gather(table, abele.constant(buckets, abele.int32)).transpose((2, 0, 1))
        bias = ops.where(is_text(tokens)[:, None, None], bias, abele.constant(-math.inf))
        x = self.dropout(ops.cast(self.embed_tokens(tokens), abele.float32))
        for block in self.block:
            x = block(x, bias)
        return self.dropout.forward(self.final_layer_norm(x))


class T5Tower(nn.Module):
    def __init__(self, sizes: T5Sizes, embed_dim: int) -> None:
        hidden = (sizes.width + embed_dim) // 2
        self.transformer = Encoder(sizes)
        self.proj = nn.Sequential(
            nn.Linear(sizes.width, hidden, bias=False),
            ops.geluerf,
            nn.Linear(hidden, embed_dim, bias=False),
        )

    def forward(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """The feature of each text, and the state of each token."""
        states = self.transformer(tokens)
        counts = ops.cast(is_text(tokens), states.dtype)[:, :, None]
        return self.proj(ops.sum(states * counts, 1) / ops.sum(counts, 1)), states

    def layers(self) -> list[str]:
        """The paths that are unlocked one by one, from the input on."""
        blocks = (f"transformer.block.{i}" for i in range(len(self.transformer.block)))
        return ["transformer.embed_tokens", *blocks]
