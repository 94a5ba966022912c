"""The command `finetune`."""

import math
from collections.abc import Mapping
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np

import abele
from abele import Tensor, nn, ops, optim, train
from common.files import write_json
from llm.adapters import AdapterSettings, add_adapters, factors_of, save_adapters
from llm.model import LanguageModel
from llm.options import FinetuneOptions
from llm.pretrained import find_folder, load_model, store_in
from llm.records import read_records
from llm.samples import IGNORED, Tokens, training_arrays
from llm.tokenizer import Tokenizer
from popdist import getNumTotalReplicas, isPopdistEnvSet

_RSLORA_ALPHA = 4


def finetune(options: FinetuneOptions) -> None:
    folder = find_folder(options.model_name_or_path)
    _check(folder, options)
    training, validation = _read_data(Tokenizer(folder), options)
    keeper = _keeper(options, has_validation=validation is not None)
    model, settings = adapted_model(folder, options)
    scaling = {"lora_alpha": settings.alpha, "rslora": settings.rslora}
    _require_same_on_resuming(scaling, options.resume_from_checkpoint)
    model.sizes.require_length(validation[0].shape[1] if validation else 0)

    replicas = getNumTotalReplicas() if isPopdistEnvSet() else 1
    per_step = options.per_device_train_batch_size * options.gradient_accumulation_steps * replicas
    by_steps = options.max_steps > 0
    steps = (
        options.max_steps if by_steps else options.num_train_epochs * (len(training[0]) // per_step)
    )
    trainer = train.Trainer(
        max_epochs=None if by_steps else options.num_train_epochs,
        max_steps=steps if by_steps else None,
        callbacks=[keeper],
        default_root_dir=options.output_dir,
        log_every_n_steps=options.logging_steps,
        hyperparameters=asdict(options) | scaling | {"resume_from_checkpoint": None},
        progress_bar=not options.disable_tqdm,
        device=options.device,
    )
    # Checkpoints need only what is trained.
    factors = factors_of(model)
    metrics = trainer.fit(
        factors,
        optimizer_for(model, max(steps, 1), options),
        partial(objective, model, options.recompute),
        train.Data(training, options.per_device_train_batch_size, shuffle=True, seed=options.seed),
        train.Data(validation, options.per_device_eval_batch_size) if validation else None,
        options.resume_from_checkpoint,
    )
    if trainer.rank != 0:
        return
    if options.load_best_model_at_end:
        factors.load(keeper.best_model_path)
        metrics = train.read_checkpoint(keeper.best_model_path).progress.metrics
    if not all(np.isfinite(factor.value).all() for factor in factors.parameters().values()):
        raise ValueError("training has diverged, so no adapter is written; try a lower --lr")
    save_adapters(model, settings, options.model_name_or_path, options.output_dir)
    results = {name: value if math.isfinite(value) else None for name, value in metrics.items()}
    write_json(options.output_dir / "all_results.json", results)
    print(f"wrote the adapter to {options.output_dir}")


def adapted_model(folder: Path, options: FinetuneOptions) -> tuple[LanguageModel, AdapterSettings]:
    model = load_model(folder, options)
    if key := model.sizes.dropout_key:
        raise ValueError(
            f"{folder / 'config.json'}: {key!r} is not 0, which training does not support"
        )
    narrow = "float16" if options.fp16 else "bfloat16" if options.bf16 else "stored"
    store_in(model, narrow if options.dtype == "stored" else options.dtype, options.device)
    usual_alpha = _RSLORA_ALPHA if options.rslora else 2 * options.lora_rank
    settings = AdapterSettings(
        options.target_modules or model.names.projections(),
        options.lora_rank,
        usual_alpha if options.lora_alpha is None else options.lora_alpha,
        options.rslora,
        options.lora_dropout,
    )
    nn.manual_seed(options.seed)
    add_adapters(model, settings, options.use_quick_lora)
    return model, settings


def objective(
    model: LanguageModel, recompute: bool, tokens: Tensor, labels: Tensor
) -> dict[str, Tensor]:
    """Each figure is a mean over the tokens that have labels."""
    logits = model(tokens, recompute=recompute)
    count = ops.sum(ops.cast(labels >= 0, abele.float32))
    figures = {"loss": ops.cross_entropy(logits, labels, IGNORED), "batch_weight": count}
    if weight := model.sizes.z_loss_weight:
        squares = ops.max(logits, 2) ** 2 * ops.cast(labels >= 0, abele.float32)
        figures["loss"] = figures["loss"] + weight * ops.sum(squares) / count
    if not nn.is_training():
        hits = ops.cast(ops.equal(ops.argmax(logits, 2), labels), abele.float32)
        figures["accuracy"] = ops.sum(hits) / count
    return figures


def optimizer_for(model: LanguageModel, steps: int, options: FinetuneOptions) -> optim.Optimizer:
    shape = optim.cosine if options.lr_scheduler_type == "cosine" else optim.linear
    last = 1.0 if options.lr_scheduler_type == "constant" else 0.0
    lr, decay = options.learning_rate, options.weight_decay
    shared = optim.Options(
        groups=[optim.Group("*.lora_B", lr * options.lora_plus_scale)],
        schedule=shape(max(steps, options.warmup_steps + 1), options.warmup_steps, last),
        max_grad_norm=options.max_grad_norm or None,
        accumulate=options.gradient_accumulation_steps,
        compute_dtype=abele.float16
        if options.fp16
        else abele.bfloat16
        if options.bf16
        else abele.float32,
    )
    if not options.lorapro:
        return optim.AdamW(model, lr, weight_decay=decay, **shared)
    form, x_mode = options.lorapro_form, options.lorapro_x_mode
    return optim.LoraPro(model, lr, form=form, x_mode=x_mode, weight_decay=decay, **shared)


def _check(model_folder: Path, options: FinetuneOptions) -> None:
    if options.src_length >= options.max_length:
        lengths = f"--src_length is {options.src_length} and --max_length {options.max_length}"
        raise ValueError(f"{lengths}, so no target would fit")
    if options.fp16 and options.bf16:
        raise ValueError("give --fp16 or --bf16, not both")
    if not options.lorapro and (options.lorapro_x_mode or options.lorapro_form != "efficient"):
        raise ValueError("--lorapro_form and --lorapro_x_mode need --lorapro")
    output = options.output_dir
    if output.resolve() == model_folder.resolve():
        raise ValueError("--output_dir is the model's own folder")
    # Mixed with another run's, they would be resumed in its place.
    if not options.resume_from_checkpoint and any(output.glob("checkpoints/*.ckpt")):
        advice = "give --resume_from_checkpoint or another --output_dir, or delete them"
        raise ValueError(f"{output} has the checkpoints of an earlier run; {advice}")


def _require_same_on_resuming(settings: Mapping[str, object], resumed: Path | None) -> None:
    """Those that say what the stored factors mean."""
    if resumed and resumed.is_dir():
        resumed = max(resumed.rglob("*.ckpt"), key=lambda path: path.stat().st_mtime, default=None)
    stored = train.read_checkpoint(resumed).hyperparameters if resumed else {}
    for name, value in settings.items():
        if stored.get(name, value) != value:
            raise ValueError(f"{resumed} was trained with --{name} {stored[name]}, not {value}")


def _read_data(
    tokenizer: Tokenizer, options: FinetuneOptions
) -> tuple[tuple[Tokens, Tokens], tuple[Tokens, Tokens] | None]:
    def arrays(path: Path) -> tuple[Tokens, Tokens]:
        return training_arrays(read_records(path, needs_targets=True), tokenizer, options)

    def find(stem: str) -> Path | None:
        found = [path for end in (".json", ".jsonl") if (path := place / f"{stem}{end}").exists()]
        if len(found) > 1:
            raise ValueError(f"{place} has both {stem}.json and {stem}.jsonl")
        return found[0] if found else None

    place = options.dataset_name_or_path
    if not place.is_dir():
        return arrays(place), None
    dev = find("dev") if options.do_eval and options.evaluation_strategy != "no" else None
    return arrays(find("train") or place / "train.json"), arrays(dev) if dev else None


def _keeper(options: FinetuneOptions, *, has_validation: bool) -> train.ModelCheckpoint:
    count = 0 if options.save_strategy == "no" else options.save_total_limit or -1
    if options.load_best_model_at_end and not (has_validation and count):
        raise ValueError("--load_best_model_at_end needs a dev.json, evaluation and checkpoints")
    if not has_validation and count > 1:
        raise ValueError("without a dev.json to rank them, --save_total_limit must be 1 or null")
    metric = options.metric_for_best_model
    return train.ModelCheckpoint(
        options.output_dir / "checkpoints",
        monitor=f"val_{metric}" if has_validation else None,
        mode="max" if metric == "accuracy" else "min",
        save_top_k=count,
        save_last=bool(count) and has_validation,
    )
