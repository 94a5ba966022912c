"""What a model's config.json says, in terms that suit all four families."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from common.config import Config
from common.files import read_json
from llm.options import ModelOptions

# About the file, the kernels or the defaults of generation, and not about the function.
_IDLE_KEYS = """
    architectures auto_map torch_dtype dtype transformers_version transformers.js_config use_cache
    initializer_range pretraining_tp is_llama_config bos_token_id eos_token_id pad_token_id
    unk_token_id tokenizer_class tokenizer_type gradient_checkpointing name_or_path return_dict
    output_attentions output_hidden_states onnx_safe use_flash_attn bf16 fp16 fp32 softmax_in_fp32
    use_cache_kernel unsloth_version unsloth_fixed max_length do_sample temperature top_k top_p
    max_position_embeddings model_max_length max_sequence_length
""".split()  # noqa: SIM905
_BAICHUAN_2_VOCABULARY = 125696


@dataclass(frozen=True)
class Names:
    """Of the modules. The defaults are Llama's. One name in `qkv` means a stacked matrix."""

    body: str = "model"
    embedding: str = "embed_tokens"
    layers: str = "layers"
    last_norm: str = "norm"
    attention_norm: str = "input_layernorm"
    attention: str = "self_attn"
    qkv: tuple[str, ...] = ("q_proj", "k_proj", "v_proj")
    out: str = "o_proj"
    mlp_norm: str = "post_attention_layernorm"
    gate: str = "gate_proj"
    up: str = "up_proj"
    down: str = "down_proj"

    def projections(self) -> list[str]:
        return list(dict.fromkeys([*self.qkv, self.out, self.gate, self.up, self.down]))


_QWEN_NAMES = Names(
    body="transformer",
    embedding="wte",
    layers="h",
    last_norm="ln_f",
    attention_norm="ln_1",
    attention="attn",
    qkv=("c_attn",),
    out="c_proj",
    mlp_norm="ln_2",
    gate="w2",
    up="w1",
    down="c_proj",
)


@dataclass(frozen=True)
class Architecture:
    vocabulary: int
    width: int
    mlp_width: int
    heads: int
    kv_heads: int
    head_size: int
    #: For each layer, how many positions a query sees, its own included. None means all.
    windows: tuple[int | None, ...]
    #: RoPE's, for each pair of the channels that it turns. With ALiBi there are none.
    frequencies: tuple[float, ...]
    norm_eps: float
    is_tied: bool
    names: Names
    has_qkv_bias: bool = False
    has_out_bias: bool = False
    has_mlp_bias: bool = False
    normalizes_head: bool = False
    z_loss_weight: float = 0
    #: Beyond so many positions, the model would use tricks that are not implemented here.
    longest: int | None = None
    #: A key of the config that asks for dropout in training, which is not implemented either.
    dropout_key: str | None = None

    def alibi_slopes(self) -> list[float]:
        whole = 2 ** int(math.log2(self.heads))
        slopes = [2 ** (-8 * i / whole) for i in range(1, whole + 1)]
        return slopes + [2 ** (-4 * i / whole) for i in range(1, 2 * (self.heads - whole), 2)]

    def require_length(self, length: int) -> None:
        if self.longest is not None and length > self.longest:
            raise ValueError(
                f"{length} positions are more than the model's seq_length, {self.longest}"
            )


def read_architecture(folder: Path, options: ModelOptions) -> Architecture:
    path = folder / "config.json"
    config = Config(path, {**read_json(path), **variant_of(options)})
    family = config.get("model_type", str)
    readers = {"llama": _llama, "qwen": _qwen, "qwen2": _qwen2, "baichuan": _baichuan}
    if family not in readers:
        config.refuse("model_type", f"is {family!r}, and not one of {', '.join(readers)}")
    if variant_of(options) and family != "baichuan":
        raise ValueError("--alibi and --normalize-head are for Baichuan")
    found = readers[family](config)
    if found.heads % found.kv_heads:
        config.refuse("num_key_value_heads", f"does not divide the {found.heads} heads")
    keys = ("attention_dropout", "attn_dropout_prob", "emb_dropout_prob")
    dropping = [key for key in keys if config.get(key, int | float, 0)]
    config.finish([*_IDLE_KEYS, *options.ignore_config_keys], "; see --ignore-config-keys")
    return replace(found, dropout_key=next(iter(dropping), None))


def variant_of(options: ModelOptions) -> dict[str, Any]:
    """What the flags add to a config."""
    given = {"alibi": options.alibi, "normalize_head": options.normalize_head}
    return {key: value for key, value in given.items() if value is not None}


def _powers(base: float, size: int) -> list[float]:
    return [base ** (-2 * i / size) for i in range(size // 2)]


def _frequencies(config: Config, size: int) -> tuple[float, ...]:
    key = "rope_parameters" if "rope_parameters" in config else "rope_scaling"
    rope = Config(f"{config.path}: in {key!r}", config.get(key, dict, {}))
    frequencies = _powers(rope.number("rope_theta", config.number("rope_theta", 10000)), size)
    kind = rope.get("rope_type", str, rope.get("type", str, "default"))
    if kind == "linear":
        frequencies = [each / rope.number("factor") for each in frequencies]
    elif kind == "llama3":
        frequencies = [_slowed_as_in_llama_3(each, rope) for each in frequencies]
    elif kind != "default":
        config.refuse(key, f"asks for the scaling {kind!r}, which is not supported")
    rope.require(partial_rotary_factor=1)
    rope.finish([])
    return tuple(frequencies)


def _slowed_as_in_llama_3(frequency: float, rope: Config) -> float:
    """Pairs that turn seldom within the first context are slowed, and those that turn often not."""
    turns = rope.size("original_max_position_embeddings") * frequency / math.tau
    few, many = rope.number("low_freq_factor"), rope.number("high_freq_factor")
    kept = 0 if turns <= few else 1 if turns >= many else (turns - few) / (many - few)
    return frequency * (kept + (1 - kept) / rope.number("factor"))


def _like_llama(config: Config) -> Architecture:
    config.require(hidden_act="silu", rope_interleaved=False, partial_rotary_factor=1)
    width, heads = config.size("hidden_size"), config.size("num_attention_heads")
    head_size = config.size("head_dim", width // heads)
    return Architecture(
        vocabulary=config.size("vocab_size"),
        width=width,
        mlp_width=config.size("intermediate_size"),
        heads=heads,
        kv_heads=config.size("num_key_value_heads", heads),
        head_size=head_size,
        windows=(None,) * config.size("num_hidden_layers"),
        frequencies=_frequencies(config, head_size),
        norm_eps=config.number("rms_norm_eps", 1e-6),
        is_tied=config.get("tie_word_embeddings", bool, False),
        names=Names(),
    )


def _llama(config: Config) -> Architecture:
    bias, mlp_bias = config.get("attention_bias", bool, False), config.get("mlp_bias", bool, False)
    return replace(_like_llama(config), has_qkv_bias=bias, has_out_bias=bias, has_mlp_bias=mlp_bias)


def _qwen2(config: Config) -> Architecture:
    base = _like_llama(config)
    config.require(use_mrope=False)
    window, first = (
        config.get("sliding_window", int, None if config.is_null("sliding_window") else 4096),
        config.get("max_window_layers", int, 28),
    )
    if not config.get("use_sliding_window", bool, False):
        window = None
    kinds = {"full_attention": None, "sliding_attention": window}
    usual = [
        "sliding_attention" if i >= first else "full_attention" for i in range(len(base.windows))
    ]
    given = config.get("layer_types", list, usual)
    if len(given) != len(usual) or any(kind not in list(kinds) for kind in given):
        config.refuse("layer_types", f"must have {' or '.join(kinds)} for each layer")
    return replace(base, has_qkv_bias=True, windows=tuple(kinds[kind] for kind in given))


def _baichuan(config: Config) -> Architecture:
    base = _like_llama(config)
    # The configs do not say which variant they are, but differ in these ways.
    is_13b = "model_max_length" in config and "max_position_embeddings" not in config
    is_second = base.vocabulary == _BAICHUAN_2_VOCABULARY or "z_loss_weight" in config
    return replace(
        base,
        names=Names(qkv=("W_pack",)),
        frequencies=() if config.get("alibi", bool, is_13b) else base.frequencies,
        normalizes_head=config.get("normalize_head", bool, is_second),
        z_loss_weight=config.get("z_loss_weight", int | float, 0),
    )


def _qwen(config: Config) -> Architecture:
    config.require(scale_attn_weights=True, use_cache_quantization=False)
    width, heads = config.size("hidden_size"), config.size("num_attention_heads")
    head_size = config.size("kv_channels", width // heads)
    turned = int(head_size * min(config.number("rotary_pct", 1), 1))
    has_bias = not config.get("no_bias", bool, True)
    tricks = [config.get(key, bool, True) for key in ("use_dynamic_ntk", "use_logn_attn")]
    length = config.size("seq_length", 8192)
    return Architecture(
        vocabulary=config.size("vocab_size"),
        width=width,
        mlp_width=config.size("intermediate_size") // 2,
        heads=heads,
        kv_heads=heads,
        head_size=head_size,
        windows=(None,) * config.size("num_hidden_layers"),
        frequencies=tuple(_powers(config.number("rotary_emb_base", 10000), turned)),
        norm_eps=config.number("layer_norm_epsilon", 1e-6),
        is_tied=config.get("tie_word_embeddings", bool, False),
        names=_QWEN_NAMES,
        has_qkv_bias=True,
        has_out_bias=has_bias,
        has_mlp_bias=has_bias,
        longest=length if any(tricks) else None,
    )
