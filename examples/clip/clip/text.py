"""CLIP's own text tower, and CoCa's decoder."""

import abele
from abele import Tensor, nn, ops
from clip.architecture import Stack, TextSizes
from clip.transformer import Block, Transformer, normal, repeated

PAD = 0


def is_text(tokens: Tensor) -> Tensor:
    return ops.not_equal(tokens, abele.constant(PAD))


class TextTower(nn.Module):
    # Those of a tower without `cls_emb`.
    MEMBERS = (
        "token_embedding",
        "positional_embedding",
        "transformer",
        "ln_final",
        "text_projection",
    )

    def __init__(self, sizes: TextSizes, embed_dim: int) -> None:
        width = sizes.stack.width
        self.token_embedding = nn.Embedding(sizes.vocab_size, width)
        self.token_embedding.weight = normal((sizes.vocab_size, width), 0.02)
        self.cls_emb = normal((width,), 0.01) if sizes.embed_cls else None
        self.positional_embedding = normal((sizes.context_length + sizes.embed_cls, width), 0.01)
        self.transformer = Transformer(sizes.stack)
        self.ln_final = nn.LayerNorm(width)
        self.text_projection = normal((width, embed_dim), width**-0.5)

        residual_std = (2 * sizes.stack.layers * width) ** -0.5
        for block in self.transformer.resblocks:
            block.attn.in_proj_weight = normal((3 * width, width), width**-0.5)
            for layer, std in (
                (block.attn.out_proj, residual_std),
                (block.mlp.c_fc, (2 * width) ** -0.5),
                (block.mlp.c_proj, residual_std),
            ):
                layer.weight = normal(layer.weight.shape, std)

    def forward(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """The feature of each text, and the state of each token."""
        x = self.token_embedding(tokens)
        if self.cls_emb is None:
            states = self.transformer(x + self.positional_embedding, causal=True)
            # The token that ends a text has the largest id.
            ends = ops.argmax(tokens, 1)
            pooled = ops.groupedgather(states, ends[:, None], 1, tokens.shape[0])[:, 0]
        else:
            x = ops.concat([x, repeated(self.cls_emb[None], x.shape[0])], 1)
            x = self.transformer(x + self.positional_embedding, _class_mask(tokens), causal=True)
            states, pooled = x[:, :-1], x[:, -1]
        return self.ln_final(pooled) @ self.text_projection, states


def _class_mask(tokens: Tensor) -> Tensor:
    """Hides the padding from the last row. It is off by one, as published weights need it."""
    length = tokens.shape[1]
    is_visible = ops.pad(is_text(tokens), [(0, 0), (1, 0)], True)
    return (ops.arange(length + 1) < length)[:, None] | is_visible[:, None]


class Decoder(nn.Module):
    def __init__(self, stack: Stack, vocab_size: int) -> None:
        self.resblocks = nn.ModuleList(Block(stack) for _ in range(stack.layers))
        self.cross_attn = nn.ModuleList(Block(stack, is_cross=True) for _ in range(stack.layers))
        self.ln_final = nn.LayerNorm(stack.width)
        self.text_projection = normal((stack.width, vocab_size), stack.width**-0.5)

    def forward(self, x: Tensor, image_rows: Tensor) -> Tensor:
        """The logits of the token after each."""
        for block, cross in zip(self.resblocks, self.cross_attn, strict=True):
            x = cross(block(x, causal=True), image_rows)
        return ops.matmul(self.ln_final(x), self.text_projection.tensor(), abele.float32)
