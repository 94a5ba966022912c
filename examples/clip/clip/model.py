"""Two towers and perhaps a decoder, with OpenCLIP's names for their parameters."""

import math
from dataclasses import astuple
from typing import NamedTuple

import numpy as np

import abele
from abele import Tensor, nn, ops
from clip.architecture import Architecture, T5Sizes, VitSizes
from clip.resnet import ResNet
from clip.t5 import T5Tower
from clip.text import Decoder, TextTower
from clip.vit import Vit


class Encoded(NamedTuple):
    images: Tensor
    texts: Tensor
    # CoCa's, for each token but the first.
    logits: Tensor | None


def normalised(features: Tensor) -> Tensor:
    features = ops.cast(features, abele.float32)
    return features / ops.clip(ops.l2(features, -1, keepdims=True), 1e-12)


class Clip(nn.Module):
    """Images are bytes of (batch, height, width, 3), and features have length 1."""

    def __init__(self, sizes: Architecture, *, sync_norms: bool = False) -> None:
        vision, text, embed_dim = sizes.vision, sizes.text, sizes.embed_dim
        self.visual = (
            Vit(vision, embed_dim)
            if isinstance(vision, VitSizes)
            else ResNet(vision, embed_dim, sync=sync_norms)
        )
        tower = (
            T5Tower(text, embed_dim) if isinstance(text, T5Sizes) else TextTower(text, embed_dim)
        )
        if sizes.custom_text:
            self.text = tower
        else:
            for name in TextTower.MEMBERS:
                setattr(self, name, getattr(tower, name))
        self.text_decoder = Decoder(sizes.decoder, text.vocab_size) if sizes.decoder else None
        self.logit_scale = nn.Parameter((), nn.init.constant(math.log(1 / 0.07)))
        self.sizes, self._read = sizes, tower.forward

    def encode_image(self, images: Tensor) -> Tensor:
        return normalised(self._see(images)[0])

    def encode_text(self, tokens: Tensor) -> Tensor:
        return normalised(self._read(tokens)[0])

    def forward(self, images: Tensor, tokens: Tensor) -> Encoded:
        (seen, rows), (read, states) = self._see(images), self._read(tokens)
        logits = self.text_decoder(states[:, :-1], rows) if self.text_decoder else None
        return Encoded(normalised(seen), normalised(read), logits)

    def _see(self, images: Tensor) -> tuple[Tensor, Tensor | None]:
        mean, std = (np.reshape(values, (3, 1, 1)) for values in astuple(self.sizes.colours))
        pixels = ops.cast(images, abele.float32).transpose((0, 3, 1, 2)) / 255
        return self.visual.forward((pixels - mean) / std)
