"""The programs over one model's variables. All else knows only their names and their streams."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import abele
import popdist
from abele import Tensor, nn, ops, optim
from clip.architecture import Colours, read_architecture
from clip.locking import lock_image, lock_text
from clip.model import Clip
from clip.objective import Objective
from clip.options import Options, evaluates, trains

_UNDECAYED = ("bn", "ln", "bias", "logit_scale")
_GREATEST_SCALE = 100


class Course(NamedTuple):
    """In steps. A run that resumes with another batch has a `lead` over the steps that it took."""

    length: int
    lead: int = 0


def new_model(options: Options) -> Clip:
    nn.manual_seed(options.seed)
    sizes = read_architecture(options.model, options.force_quick_gelu)
    mean, std = options.image_mean or sizes.colours.mean, options.image_std or sizes.colours.std
    sizes = replace(sizes, colours=Colours(tuple(mean), tuple(std)))
    model = Clip(sizes, sync_norms=options.use_bn_sync)
    if options.lock_image:
        lock_image(model, options.lock_image_unlocked_groups, options.lock_image_freeze_bn_stats)
    if options.lock_text:
        lock_text(model, options.lock_text_unlocked_layers)
    return model


def build(model: Clip, options: Options, course: Course) -> abele.Ir:
    """The main program takes a step, and "encode_images" and "encode_tokens" give features."""
    size, length = model.sizes.vision.image_size, model.sizes.text.context_length
    samples = {"images": ((size, size, 3), abele.uint8), "tokens": ((length,), abele.int32)}

    def load(kind: str, batch: int, stream: str) -> Tensor:
        shape, dtype = samples[kind]
        return ops.host_load(abele.h2d_stream((batch, *shape), dtype, stream))

    ir = abele.Ir(replication="popdist" if popdist.isPopdistEnvSet() else 1)
    with ir.main_graph:
        # A checkpoint holds even those that no program reads.
        for parameter in model.parameters_and_state().values():
            parameter.master()
        if trains(options):
            batch = options.batch_size * options.accum_freq
            images, tokens = (load(kind, batch, kind) for kind in samples)
            for name, figure in _step(model, options, course, images, tokens).items():
                _store(name, figure)
    if evaluates(options):
        encoders: dict[str, Callable[[Tensor], Tensor]]
        encoders = {"images": model.encode_image, "tokens": model.encode_text}
        for kind, encode in encoders.items():
            with ir.add_program(f"encode_{kind}"), nn.mode(compute_dtype=_precision(options)):
                features = encode(load(kind, options.batch_size, f"{kind}_to_encode"))
                _store(f"{kind}_encoded", ops.collectives.replicated_all_gather(features))
    return ir


def _store(name: str, t: Tensor) -> None:
    ops.host_store(abele.d2h_stream(t.shape, t.dtype, name), t)


def _step(
    model: Clip, options: Options, course: Course, images: Tensor, tokens: Tensor
) -> dict[str, Tensor]:
    objective = Objective(
        model,
        options.accum_freq,
        options.local_loss,
        options.gather_with_grad,
        options.coca_contrastive_loss_weight,
        options.coca_caption_loss_weight,
    )
    figures = _optimizer(model, options, course).minimize(objective, images, tokens)
    model.logit_scale.assign(ops.clip(model.logit_scale.master(), 0, math.log(_GREATEST_SCALE)))
    return figures


def _optimizer(model: Clip, options: Options, course: Course) -> optim.Optimizer:
    undecayed = [
        name
        for name, parameter in model.parameters().items()
        if len(parameter.shape) < 2 or any(word in name for word in _UNDECAYED)
    ]
    last = 0 if options.lr_scheduler == "cosine" else 1
    cosine = optim.cosine(max(course.length, options.warmup), options.warmup, last)
    return optim.AdamW(
        model,
        options.lr,
        (options.beta1, options.beta2),
        options.eps,
        options.wd,
        groups=[optim.Group(undecayed, weight_decay=0)],
        schedule=lambda updates: cosine(updates + course.lead),
        max_grad_norm=options.grad_clip_norm,
        compute_dtype=_precision(options),
    )


def _precision(options: Options) -> abele.dtype:
    if options.precision == "amp":
        return abele.float16 if options.device.startswith("cuda") else abele.float32
    return {"fp16": abele.float16, "fp32": abele.float32}.get(options.precision, abele.bfloat16)
