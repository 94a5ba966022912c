"""Each layer has the parameters of its PyTorch namesake: their names, shapes and initialisers."""

from collections.abc import Sequence
from typing import ClassVar, NamedTuple

from abele._core import Tensor, _at_caller
from abele._core import nn as native
from abele._core.nn import Parameter
from abele.nn._module import Module

PerAxis = int | Sequence[int]


class _Layer(Module):
    _tree: native.Layer

    def _become(self, layer: native.Layer, *, has_bias: bool = True, **settings: object) -> None:
        self._tree, self._settings = layer, settings
        if not has_bias:
            self.bias: Parameter | None = None

    def forward(self, x: Tensor) -> Tensor:
        """Add its ops to the current graph."""
        if not isinstance(x, Tensor | Parameter):
            problem = (
                f"expected a Tensor, not {type(x).__name__}; abele.jit runs a module on arrays"
            )
            raise TypeError(_at_caller(f"{type(self).__name__}: {problem}"))
        return self._tree.forward(x)


class Linear(_Layer):
    """`x @ weight.T + bias`."""

    weight: Parameter

    def __init__(self, in_features: int, out_features: int, bias: bool = True) -> None:
        layer = native.Linear(in_features, out_features, bias)
        self._become(layer, has_bias=bias, in_features=in_features, out_features=out_features)


class Embedding(_Layer):
    """The rows of `weight` at some indices. Row `padding_idx` is zeros, with no gradient."""

    weight: Parameter

    def __init__(
        self, num_embeddings: int, embedding_dim: int, padding_idx: int | None = None
    ) -> None:
        self._become(
            native.Embedding(num_embeddings, embedding_dim, padding_idx), padding_idx=padding_idx
        )


class _Conv(_Layer):
    _axes: ClassVar[int]
    weight: Parameter

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: PerAxis,
        stride: PerAxis = 1,
        padding: PerAxis = 0,
        dilation: PerAxis = 1,
        groups: int = 1,
        bias: bool = True,
    ) -> None:
        window = _listed(kernel_size), _listed(stride), _listed(padding), _listed(dilation)
        layer = native.Conv(self._axes, in_channels, out_channels, *window, groups, bias)
        self._become(
            layer, has_bias=bias, stride=stride, padding=padding, dilation=dilation, groups=groups
        )


class Conv1d(_Conv):
    """Of (batch, channels, length)."""

    _axes = 1


class Conv2d(_Conv):
    """Of (batch, channels, height, width)."""

    _axes = 2


class Dropout(_Layer):
    """In training, zeroes each element with probability `p`, and divides the others by 1 - p."""

    def __init__(self, p: float = 0.5) -> None:
        self._become(native.Dropout(p), p=p)


class LayerNorm(_Layer):
    """Along the last axis."""

    weight: Parameter

    def __init__(self, features: int, eps: float = 1e-5, *, bias: bool = True) -> None:
        self._become(native.LayerNorm(features, eps, bias), has_bias=bias, eps=eps)


class RMSNorm(_Layer):
    """Along the last axis."""

    weight: Parameter

    def __init__(self, features: int, eps: float = 1e-6) -> None:
        self._become(native.RMSNorm(features, eps), eps=eps)


class GroupNorm(_Layer):
    """Of (batch, channels, ...)."""

    weight: Parameter

    def __init__(self, num_groups: int, num_channels: int, eps: float = 1e-5) -> None:
        self._become(native.GroupNorm(num_groups, num_channels, eps), eps=eps)


class BatchNorm(_Layer):
    """Of (batch, channels, ...), with any number of further axes.

    Each replica uses the statistics of its own batch, or with `sync` those of all replicas'. If
    `running_mean` is frozen, it trains as it evaluates.
    """

    weight: Parameter
    running_mean: Parameter
    running_var: Parameter

    def __init__(
        self, num_features: int, eps: float = 1e-5, momentum: float = 0.1, *, sync: bool = False
    ) -> None:
        layer = native.BatchNorm(num_features, eps, momentum, sync)
        self._become(layer, eps=eps, momentum=momentum, sync=sync)


class KeyValueCache(NamedTuple):
    """The keys and values of the positions before `position`, an integer of one element.

    Each is (batch, most positions, heads, size), is written in place, and must start finite.
    """

    keys: Tensor
    values: Tensor
    position: Tensor


class MultiheadAttention(Module):
    """Of (batch, length, features). `dropout` is that of the attention weights.

    `kdim` and `vdim` are the features of what gives the keys and the values. If either is not
    `embed_dim`, there are `q_proj_weight`, `k_proj_weight` and `v_proj_weight` in place of
    `in_proj_weight`.
    """

    _tree: native.MultiheadAttention
    in_proj_weight: Parameter

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        bias: bool = True,
        *,
        kdim: int | None = None,
        vdim: int | None = None,
    ) -> None:
        widths = (embed_dim if width is None else width for width in (kdim, vdim))
        self._tree = native.MultiheadAttention(embed_dim, num_heads, dropout, bias, *widths)
        self._settings = {"num_heads": num_heads, "dropout": dropout}

    @property
    def out_proj(self) -> Linear:
        """The last layer in it."""
        layer = Linear.__new__(Linear)
        projection = self._tree.out_proj()
        layer._become(projection, has_bias=projection.find("bias") is not None)
        return layer

    def forward(
        self,
        query: Tensor,
        key: Tensor | None = None,
        value: Tensor | None = None,
        *,
        mask: Tensor | None = None,
        key_mask: Tensor | None = None,
        causal: bool = False,
        cache: KeyValueCache | None = None,
    ) -> Tensor:
        """Attend. By default `key` is `query`, and `value` is `key`.

        Masks are true where a query may attend, which is the reverse of PyTorch's. `mask` is
        (queries, keys), (batch, queries, keys) or (batch, heads, queries, keys), and `key_mask` is
        (batch, keys). With a `cache` the queries continue what it holds and are added to it, and
        none sees a later one.
        """
        return self._tree.forward(query, key, value, mask, key_mask, causal, cache)


class GRU(Module):
    """Of (batch, length, features). `dropout` lies between the layers."""

    _tree: native.GRU

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        *,
        dropout: float = 0.0,
        bidirectional: bool = False,
    ) -> None:
        self._tree = native.GRU(input_size, hidden_size, num_layers, bias, dropout, bidirectional)
        self._settings = {"hidden_size": hidden_size, "dropout": dropout}

    def forward(self, x: Tensor, hx: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Return the outputs and the final state, (layers times directions, batch, hidden_size)."""
        return self._tree.forward(x, hx)


class LSTM(Module):
    """As `GRU`, but its state is a pair: the hidden state and the cell's."""

    _tree: native.LSTM

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        *,
        dropout: float = 0.0,
        bidirectional: bool = False,
    ) -> None:
        self._tree = native.LSTM(input_size, hidden_size, num_layers, bias, dropout, bidirectional)
        self._settings = {"hidden_size": hidden_size, "dropout": dropout}

    def forward(
        self, x: Tensor, hx: tuple[Tensor, Tensor] | None = None
    ) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        """Return the outputs and the final state."""
        return self._tree.forward(x, hx)


def _listed(sizes: PerAxis) -> Sequence[int]:
    if isinstance(sizes, str):
        raise TypeError(_at_caller(f"a convolution takes numbers, not {sizes!r}"))
    return sizes if isinstance(sizes, Sequence) else [sizes]
