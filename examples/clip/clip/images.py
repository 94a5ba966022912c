"""Decoding and cropping. It runs in the workers."""

import math
import random
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Pixels = NDArray[np.uint8]

_AREAS, _ASPECTS, _TRIES = (0.9, 1.0), (3 / 4, 4 / 3), 10


class Source(NamedTuple):
    """Without a path it is black. `place` is where the user named it."""

    path: str | None
    place: str


def has_image_suffix(path: Path) -> bool:
    return Image.registered_extensions().get(path.suffix.lower()) in Image.OPEN


def decode(sources: Sequence[Source], size: int, seeds: Sequence[int] | None) -> Pixels:
    """With `seeds` the crops are random, and otherwise they are the middles."""
    images = (_open(source, size) for source in sources)
    if seeds is None:
        crops = [_middle(image, size) for image in images]
    else:
        crops = [_any_part(image, size, seed) for image, seed in zip(images, seeds, strict=True)]
    return np.stack([np.asarray(crop) for crop in crops])


def random_box(width: int, height: int, draw: random.Random) -> tuple[int, int, int, int]:
    """Left, top, right and bottom."""
    for _ in range(_TRIES):
        area = width * height * draw.uniform(*_AREAS)
        aspect = math.exp(draw.uniform(*map(math.log, _ASPECTS)))
        across, down = round(math.sqrt(area * aspect)), round(math.sqrt(area / aspect))
        if 0 < across <= width and 0 < down <= height:
            left, top = draw.randint(0, width - across), draw.randint(0, height - down)
            break
    else:
        across = min(width, round(height * _ASPECTS[1]))
        down = min(height, round(width / _ASPECTS[0]))
        left, top = (width - across) // 2, (height - down) // 2
    return left, top, left + across, top + down


def _any_part(image: Image.Image, size: int, seed: int) -> Image.Image:
    part = image.crop(random_box(*image.size, random.Random(seed)))
    return part.resize((size, size), Image.Resampling.BICUBIC)


def _middle(image: Image.Image, size: int) -> Image.Image:
    width, height = (size * side // min(image.size) for side in image.size)
    left, top = round((width - size) / 2), round((height - size) / 2)
    resized = image.resize((width, height), Image.Resampling.BICUBIC)
    return resized.crop((left, top, left + size, top + size))


def _open(source: Source, size: int) -> Image.Image:
    if source.path is None:
        return Image.new("RGB", (size, size))
    try:
        with Image.open(source.path) as image:
            if image.mode.startswith("I;16"):
                # Converting would clip them to 255.
                return Image.fromarray((np.asarray(image) >> 8).astype(np.uint8)).convert("RGB")
            # A palette with transparency does not go to RGB in one step.
            return (image.convert("RGBA") if image.mode == "P" else image).convert("RGB")
    # Pillow's decoders raise errors of many kinds.
    except Exception as error:  # noqa: BLE001
        raise ValueError(f"{source.place}: cannot decode {source.path}: {error}") from None
