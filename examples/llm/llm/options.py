"""What each command can be told. The names are PaddleNLP's, where it has one."""

from dataclasses import MISSING, dataclass, field
from pathlib import Path
from typing import Any, Literal

Precision = Literal["stored", "float32", "bfloat16", "float16"]


def option(default: Any, text: str, *aliases: str, **bounds: float) -> Any:
    """A number may have to be at `least` one, or `above` it."""
    return field(default=default, metadata={"text": text, "aliases": aliases, **bounds})


def fixed(value: Any) -> Any:
    """An option of PaddleNLP's that a file may hold, but only with this value."""
    return field(default=value, metadata={"is_fixed": True})


def idle() -> Any:
    """One that would change no result."""
    return field(default=None)


@dataclass(kw_only=True)
class ModelOptions:
    model_name_or_path: str = option(MISSING, "a folder, or a name on Hugging Face's hub", "model")
    device: str = option("cpu", "cpu, cuda or cuda:N")
    alibi: bool | None = option(None, "for Baichuan: ALiBi, as in the 13B, in place of RoPE")
    normalize_head: bool | None = option(None, "for Baichuan: the head of version 2")
    ignore_config_keys: tuple[str, ...] = option(
        (), "unknown keys of config.json that do not matter"
    )
    tensor_parallel_degree: int = fixed(1)
    pipeline_parallel_degree: int = fixed(1)


@dataclass(kw_only=True)
class TextOptions(ModelOptions):
    chat: bool = option(
        False, "put each text through the chat template, as lists of turns always are"
    )
    src_length: int = option(1024, "a longer source loses its first tokens", least=1)
    seed: int = option(42, "decides all that is random", least=0)


@dataclass(kw_only=True)
class FinetuneOptions(TextOptions):
    """Trains adapters, and writes them as PEFT does."""

    dataset_name_or_path: Path = option(
        MISSING, "a file, or a folder of train.json and dev.json", "data"
    )
    output_dir: Path = option(MISSING, "gets the adapter, checkpoints and logs")
    max_length: int = option(2048, "the most tokens of a source and its target", least=2)

    lora_rank: int = option(8, "r", least=1)
    lora_alpha: float | None = option(None, "by default twice the rank, or with rslora 4", above=0)
    lora_dropout: float = option(0.0, "of an adapter's input", least=0)
    rslora: bool = option(False, "scale by alpha / sqrt(r)")
    lora_plus_scale: float = option(1.0, "the factor of B's learning rate", above=0)
    use_quick_lora: bool = option(False, "form the merged weight for one product")
    target_modules: tuple[str, ...] = option(
        (), "such as q_proj,v_proj; by default all projections"
    )
    lorapro: bool = option(False, "adjust the gradients by LoRA-Pro")
    lorapro_form: Literal["sgd", "efficient", "full"] = option("efficient", "LoRA-Pro's optimizer")
    lorapro_x_mode: Literal["zero", "sylvester", "symmetry"] | None = option(
        None, "how LoRA-Pro splits a change between A and B"
    )

    per_device_train_batch_size: int = option(4, "on each replica", "batch_size", least=1)
    per_device_eval_batch_size: int = option(8, "on each replica", least=1)
    gradient_accumulation_steps: int = option(1, "batches in a step", least=1)
    num_train_epochs: int = option(3, "passes over the data", "epochs", least=1)
    max_steps: int = option(-1, "if it is positive, it counts in place of the epochs", least=-1)
    learning_rate: float = option(3e-4, "the highest", "lr", least=0)
    lr_scheduler_type: Literal["linear", "cosine", "constant"] = option(
        "linear", "after the warm-up"
    )
    warmup_steps: int = option(0, "in which the rate rises", least=0)
    weight_decay: float = option(0.0, "AdamW's", least=0)
    max_grad_norm: float = option(1.0, "with 0, nothing is clipped", least=0)

    fp16: bool = option(False, "compute in float16, with float32 adapters and loss scaling")
    bf16: bool = option(False, "compute in bfloat16, with float32 adapters")
    dtype: Precision | Literal["float8"] = option("stored", "that of the frozen weights")
    recompute: bool = option(False, "keep only each block's input for the gradient")

    do_eval: bool = option(True, "validate on dev.json, if there is one")
    evaluation_strategy: Literal["epoch", "no"] = option("epoch", "when to validate")
    save_strategy: Literal["epoch", "no"] = option("epoch", "when to write a checkpoint")
    save_total_limit: int | None = option(1, "how many to keep", least=1)
    load_best_model_at_end: bool = option(False, "write the best epoch's adapter, not the last's")
    metric_for_best_model: Literal["loss", "accuracy"] = option("loss", "what ranks checkpoints")
    resume_from_checkpoint: Path | None = option(None, "a checkpoint, or a folder of them")
    logging_steps: int = option(10, "between entries of TensorBoard's log", least=1)
    disable_tqdm: bool = option(False, "show no progress")

    lora: bool = fixed(True)
    do_train: bool = fixed(True)
    eval_with_do_generation: bool = fixed(False)
    fp16_opt_level: str = fixed("O2")
    eval_accumulation_steps: object = idle()


@dataclass(kw_only=True)
class MergeOptions(ModelOptions):
    """Adds an adapter to its model, and writes a model that Transformers loads."""

    lora_path: Path = option(MISSING, "the adapter's folder", "adapter")
    output_path: Path = option(MISSING, "the new model's folder, which may be the same")
    dtype: Precision = option("stored", "that of the weights that are written")


@dataclass(kw_only=True)
class PredictOptions(TextOptions):
    """Continues a prompt, or each source in a file."""

    lora_path: Path | None = option(None, "an adapter's folder", "adapter")
    prompt: str | None = option(None, "the text to continue")
    data_file: Path | None = option(None, "records with a 'src'")
    output_file: Path | None = option(None, "gets JSON lines; by default they are printed")
    batch_size: int = option(8, "texts at a time", least=1)
    max_new_tokens: int = option(64, "for each text", "max_length", least=0)
    decode_strategy: Literal["greedy_search", "sampling"] = option("greedy_search", "how to choose")
    temperature: float = option(1.0, "for sampling", least=0)
    top_k: int = option(0, "sample from so many of the likeliest; with 0, from all", least=0)
    top_p: float = option(1.0, "sample from the likeliest that make up this share", least=0)
    repetition_penalty: float | None = option(None, "by default the model's, or else 1", above=0)
    dtype: Precision | Literal["float8"] = option("stored", "that of the weights")
    export: Path | None = option(None, "write the compiled program there, to be given as the model")
    mode: Literal["dynamic", "static"] | None = option(None, "insist on weights, or on an export")
    inference_model: bool | None = idle()
