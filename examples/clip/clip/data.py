"""All data that the flags name."""

from dataclasses import dataclass
from pathlib import Path

from clip.classes import Classes, read_classes
from clip.images import Source
from clip.options import Options
from clip.table import Pair, read_pairs

_SYNTHETIC = Pair(Source(None, "synthetic data"), "Dummy caption")


@dataclass(frozen=True)
class Data:
    training: list[Pair]
    validation: list[Pair]
    # By the beginning of their metrics' names.
    zero_shot: dict[str, Classes]


def read_data(options: Options) -> Data:
    def pairs(path: Path | None) -> list[Pair]:
        keys = options.csv_img_key, options.csv_caption_key
        return read_pairs(path, keys, options.csv_separator) if path else []

    is_synthetic = options.dataset_type == "synthetic"
    roots = {"imagenet": options.imagenet_val, "imagenetv2": options.imagenet_v2}
    return Data(
        [_SYNTHETIC] * options.train_num_samples if is_synthetic else pairs(options.train_data),
        pairs(options.val_data),
        {
            name: read_classes(root, options.zeroshot_classnames, options.zeroshot_templates)
            for name, root in roots.items()
            if root
        },
    )
