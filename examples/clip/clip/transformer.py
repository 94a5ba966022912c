"""The blocks that the ViT, the text tower and CoCa's decoder share."""

from abele import Tensor, nn, ops
from clip.architecture import Stack


def normal(shape: tuple[int, ...], std: float) -> nn.Parameter:
    return nn.Parameter(shape, nn.init.normal(std=std))


def repeated(rows: Tensor, batch: int) -> Tensor:
    """(length, width) to (batch, length, width)."""
    return ops.broadcast_to(rows, (batch, *rows.shape))


class Mlp(nn.Module):
    def __init__(self, stack: Stack) -> None:
        self.c_fc = nn.Linear(stack.width, stack.hidden)
        self.c_proj = nn.Linear(stack.hidden, stack.width)
        self._is_quick = stack.quick_gelu

    def forward(self, x: Tensor) -> Tensor:
        x = self.c_fc(x)
        result: Tensor = self.c_proj(
            x * ops.sigmoid(1.702 * x) if self._is_quick else ops.geluerf(x)
        )
        return result


class Block(nn.Module):
    """It attends to its own input, or if it is a cross block to a `context`."""

    def __init__(self, stack: Stack, *, is_cross: bool = False) -> None:
        self.ln_1 = nn.LayerNorm(stack.width)
        self.attn = nn.MultiheadAttention(stack.width, stack.heads)
        if is_cross:
            self.ln_1_kv = nn.LayerNorm(stack.width)
        self.ln_2 = nn.LayerNorm(stack.width)
        self.mlp = Mlp(stack)

    def forward(
        self,
        x: Tensor,
        context: Tensor | None = None,
        mask: Tensor | None = None,
        causal: bool = False,
    ) -> Tensor:
        keys = None if context is None else self.ln_1_kv(context)
        x = x + self.attn(self.ln_1(x), keys, mask=mask, causal=causal)
        return ops.add(x, self.mlp(self.ln_2(x)))


class Transformer(nn.Module):
    def __init__(self, stack: Stack) -> None:
        self.resblocks = nn.ModuleList(Block(stack) for _ in range(stack.layers))

    def forward(self, x: Tensor, mask: Tensor | None = None, causal: bool = False) -> Tensor:
        for block in self.resblocks:
            x = block(x, mask=mask, causal=causal)
        return x
