"""The vision transformer."""

from abele import Tensor, nn, ops
from clip.architecture import VitSizes
from clip.transformer import Transformer, normal, repeated


class AttentionalPool(nn.Module):
    """Learnt queries attend to the patches."""

    def __init__(self, sizes: VitSizes, embed_dim: int) -> None:
        width = sizes.stack.width
        self.query = normal((sizes.pool_queries, embed_dim), 1)
        self.attn = nn.MultiheadAttention(embed_dim, sizes.pool_heads, kdim=width, vdim=width)
        self.ln_q = nn.LayerNorm(embed_dim)
        self.ln_k = nn.LayerNorm(width)

    def forward(self, x: Tensor) -> Tensor:
        return self.attn.forward(repeated(self.ln_q(self.query.tensor()), x.shape[0]), self.ln_k(x))


class Vit(nn.Module):
    def __init__(self, sizes: VitSizes, embed_dim: int) -> None:
        width, patch = sizes.stack.width, sizes.patch_size
        pooled = embed_dim if sizes.pool_queries else width
        self.conv1 = nn.Conv2d(3, width, patch, stride=patch, bias=False)
        self.class_embedding = normal((width,), width**-0.5)
        tokens = (sizes.image_size // patch) ** 2 + 1
        self.positional_embedding = normal((tokens, width), width**-0.5)
        self.ln_pre = nn.LayerNorm(width)
        self.transformer = Transformer(sizes.stack)
        self.attn_pool = AttentionalPool(sizes, embed_dim) if sizes.pool_queries else None
        self.ln_post = nn.LayerNorm(pooled)
        self.proj = normal((pooled, embed_dim), width**-0.5)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The feature of each image, and the rows that a decoder reads."""
        patches = self.conv1(images)
        batch, width = patches.shape[:2]
        patches = patches.reshape((batch, width, -1)).transpose((0, 2, 1))
        x = ops.concat([repeated(self.class_embedding[None], batch), patches], 1)
        x = self.transformer(self.ln_pre(x + self.positional_embedding))
        x = self.ln_post(self.attn_pool(x) if self.attn_pool else x)
        return x[:, 0] @ self.proj, x[:, 1:]

    def groups(self) -> list[list[str]]:
        """The paths that are unlocked together, from the input on."""
        *blocks, last = (
            [f"transformer.resblocks.{i}"] for i in range(len(self.transformer.resblocks))
        )
        first = ["conv1", "class_embedding", "positional_embedding", "ln_pre"]
        return [first, *blocks, [*last, "ln_post"], ["proj"]]
