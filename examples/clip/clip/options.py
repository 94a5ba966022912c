"""The command line. Flags have the names and the defaults of OpenCLIP's."""

import argparse
import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

Options = argparse.Namespace
_Number = TypeVar("_Number", int, float)

# A flag on the left would do nothing without that on the right.
_NEEDS = {
    "lock_image_unlocked_groups": "lock_image",
    "lock_image_freeze_bn_stats": "lock_image",
    "lock_text_unlocked_layers": "lock_text",
}


def parse(words: list[str]) -> Options:
    parser = argparse.ArgumentParser(
        prog="train.py",
        description="Trains and evaluates CLIP and CoCa models.",
        formatter_class=_WithDefaults,
    )
    for title, add_flags in {
        "model": _add_model,
        "data": _add_data,
        "training": _add_training,
        "evaluation": _add_evaluation,
        "output": _add_output,
    }.items():
        add_flags(parser.add_argument_group(title).add_argument)
    options = parser.parse_args(words)
    if problem := _conflict_in(options):
        parser.error(problem)

    is_vit = "vit" in Path(options.model).name.lower()
    if options.beta2 is None:
        options.beta2 = 0.98 if is_vit else 0.999
    if options.eps is None:
        options.eps = 1e-6 if is_vit else 1e-8
    return options


def trains(options: Options) -> bool:
    return options.train_data is not None or options.dataset_type == "synthetic"


def evaluates(options: Options) -> bool:
    return any((options.val_data, options.imagenet_val, options.imagenet_v2))


class _WithDefaults(argparse.HelpFormatter):
    def _get_help_string(self, action: argparse.Action) -> str | None:
        is_plain = action.default is None or action.nargs == 0
        return action.help if is_plain else f"{action.help}; default: %(default)s"


def _number(kind: Callable[[str], _Number], least: float, limit: float, text: str) -> _Number:
    """It must lie in [least, limit)."""
    try:
        if least <= (value := kind(text)) < limit:
            return value
    except ValueError:
        pass
    noun = "a whole number" if kind is int else "a number"
    bound = f" and below {limit:g}" if limit < math.inf else ""
    raise argparse.ArgumentTypeError(f"{text!r} is not {noun} of at least {least:g}{bound}")


_count = partial(_number, int, 0, 2**31)
_size = partial(_number, int, 1, 2**31)
_rate = partial(_number, float, 0, math.inf)
_positive = partial(_number, float, 1e-30, math.inf)
_share = partial(_number, float, 0, 1)
_Add = Callable[..., object]


def _add_model(add: _Add) -> None:
    switch = partial(add, action="store_true")
    add("--model", default="RN50", help="a name in configs/, or a JSON file")
    add("--pretrained", help="OpenCLIP's safetensors: a file, a folder or a name on the hub")
    add("--pretrained-text", help="a T5 for the text tower: a folder or a name on the hub")
    add("--tokenizer", help="a file, a folder, a name on the hub, or 'bytes'")
    switch("--force-quick-gelu", help="use x * sigmoid(1.702 x), as OpenAI's weights need")
    switch("--lock-image", help="freeze the image tower")
    add("--lock-image-unlocked-groups", type=_count, default=0, help="but its last so many groups")
    switch("--lock-image-freeze-bn-stats", help="and its running statistics too")
    switch("--lock-text", help="freeze the text tower")
    add("--lock-text-unlocked-layers", type=_count, default=0, help="but its last so many layers")
    switch("--use-bn-sync", help="let batch norms use all replicas' batches")
    switch("--torchscript", help="export the program, load it again, and run that")
    add("--device", default="cpu", help="cpu, cuda or cuda:N")
    add(
        "--precision",
        choices=["amp", "amp_bf16", "amp_bfloat16", "bf16", "fp16", "fp32"],
        default="amp",
        help="that of products; amp is fp16 on a GPU and fp32 on a CPU",
    )


def _add_data(add: _Add) -> None:
    colours = partial(add, nargs=3, metavar=("R", "G", "B"))
    add("--dataset-type", choices=["auto", "csv", "synthetic"], default="auto", help="auto is csv")
    add("--train-data", type=Path, help="a CSV of images and captions")
    add("--train-num-samples", type=_size, help="the size of synthetic data")
    add("--csv-separator", help="by default, whichever of tab, comma and semicolon the header has")
    add("--csv-img-key", default="filepath", help="the column of the images' paths")
    add("--csv-caption-key", default="title", help="the column of the captions")
    colours("--image-mean", type=_rate, help="taken from values in [0, 1]; by default the model's")
    colours("--image-std", type=_positive, help="which are then divided by this")
    add("--workers", type=_count, default=4, help="processes that decode images")
    add("--batch-size", type=_size, default=64, help="for each replica")


def _add_training(add: _Add) -> None:
    switch = partial(add, action="store_true")
    add("--epochs", type=_size, default=32, help="passes over the data")
    add("--lr", type=_rate, default=5e-4, help="AdamW's rate")
    add("--beta1", type=_share, default=0.9, help="its first decay")
    add("--beta2", type=_share, help="0.98 if the model's name has 'vit' in it, else 0.999")
    add("--eps", type=_positive, help="1e-6 if the model's name has 'vit' in it, else 1e-8")
    add("--wd", type=_rate, default=0.2, help="the decay of weights other than gains and biases")
    add("--warmup", type=_count, default=10000, help="steps until the full rate")
    add("--lr-scheduler", choices=["cosine", "const"], default="cosine", help="the rate after them")
    add("--grad-clip-norm", type=_positive, help="clip the gradients together, to this norm")
    add("--accum-freq", type=_size, default=1, help="batches in a step, which share one loss")
    switch("--local-loss", help="score only a replica's own pairs against all")
    switch("--gather-with-grad", help="pass gradients to the features of other replicas")
    add("--coca-contrastive-loss-weight", type=_rate, default=1.0, help="for CoCa")
    add("--coca-caption-loss-weight", type=_rate, default=2.0, help="for CoCa")
    add("--seed", type=_count, default=0, help="of weights, order, crops and dropout")


def _add_evaluation(add: _Add) -> None:
    add("--val-data", type=Path, help="a CSV for retrieval")
    add("--val-frequency", type=_count, default=1, help="in epochs; 0 for never")
    add("--imagenet-val", type=Path, help="for zero-shot: a folder with one for each class")
    add("--imagenet-v2", type=Path, help="another such")
    add("--zeroshot-classnames", type=Path, help="a name for each of those folders, in their order")
    add("--zeroshot-templates", type=Path, help="prompts, with {} for the name")
    add("--zeroshot-frequency", type=_count, default=2, help="in epochs; 0 for never")


def _add_output(add: _Add) -> None:
    switch = partial(add, action="store_true")
    add("--logs", type=Path, default="logs", help="the folder of all runs")
    add("--name", help="that of this run's folder in it; by default from the time and the model")
    add("--resume", help="a checkpoint, or 'latest' for this run's newest, if it has any")
    add("--save-frequency", type=_count, default=1, help="in epochs; the last is always saved")
    switch("--delete-previous-checkpoint", help="keep only the newest")
    add("--log-every-n-steps", type=_size, default=100, help="an epoch's last is always logged")


def _conflict_in(options: Options) -> str | None:
    for given, needed in _NEEDS.items():
        if getattr(options, given) and not getattr(options, needed):
            return f"--{given} needs --{needed}".replace("_", "-")
    is_synthetic = options.dataset_type == "synthetic"
    if is_synthetic and not options.train_num_samples:
        return "synthetic data needs --train-num-samples"
    if is_synthetic and options.train_data:
        return "synthetic data takes no --train-data"
    if options.train_num_samples and not is_synthetic:
        return "--train-num-samples is for synthetic data; an epoch has all rows of a CSV"
    if not trains(options) and not evaluates(options):
        return "give --train-data, --dataset-type synthetic, or data to evaluate on"
    has_classes = options.imagenet_val or options.imagenet_v2
    if (options.zeroshot_classnames or options.zeroshot_templates) and not has_classes:
        return "--zeroshot-classnames and --zeroshot-templates need --imagenet-val or --imagenet-v2"
    if options.resume == "latest" and not options.name:
        return "--resume latest needs --name"
    return None
