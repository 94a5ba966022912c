"""The sizes of a model, from one of OpenCLIP's JSON configs."""

from dataclasses import dataclass
from pathlib import Path

from common.config import Config
from common.files import read_json

CONFIGS = Path(__file__).resolve().parents[1] / "configs"
_CLIP_TOKENIZER = "openai/clip-vit-base-patch32"


@dataclass(frozen=True)
class Colours:
    """Of red, green and blue in [0, 1]. The defaults are OpenAI's."""

    mean: tuple[float, ...] = (0.48145466, 0.4578275, 0.40821073)
    std: tuple[float, ...] = (0.26862954, 0.26130258, 0.27577711)


@dataclass(frozen=True)
class Stack:
    """Equal transformer blocks."""

    width: int
    heads: int
    layers: int
    hidden: int
    quick_gelu: bool


@dataclass(frozen=True)
class VitSizes:
    image_size: int
    patch_size: int
    stack: Stack
    # CoCa's attentional pool. Other models have no queries.
    pool_queries: int
    pool_heads: int


@dataclass(frozen=True)
class ResNetSizes:
    image_size: int
    width: int
    layers: list[int]
    heads: int


@dataclass(frozen=True)
class TextSizes:
    context_length: int
    vocab_size: int
    stack: Stack
    embed_cls: bool


@dataclass(frozen=True)
class T5Sizes:
    context_length: int
    vocab_size: int
    width: int
    heads: int
    head_width: int
    hidden: int
    layers: int
    dropout: float


@dataclass(frozen=True)
class Architecture:
    embed_dim: int
    vision: VitSizes | ResNetSizes
    text: TextSizes | T5Sizes
    decoder: Stack | None
    # Whether the text tower's names begin with "text.".
    custom_text: bool
    tokenizer: str
    colours: Colours


def read_architecture(model: str, quick_gelu: bool = False) -> Architecture:
    """`model` is a name in CONFIGS, or a file."""
    known = {path.stem: path for path in sorted(CONFIGS.glob("*.json"))}
    path = known.get(model.replace("/", "-"), Path(model))
    if not path.is_file():
        raise ValueError(f"--model {model} is no file, and none of {', '.join(known)}")
    config, colours = _unwrapped(Config(path, read_json(path)))
    quick_gelu |= config.get("quick_gelu", bool, False)
    is_coca = "multimodal_cfg" in config
    embed_dim = config.size("embed_dim")
    vision, text = _part(config, "vision_cfg"), _part(config, "text_cfg")
    is_t5 = "hf_model_name" in text
    architecture = Architecture(
        embed_dim,
        _vision(vision, quick_gelu, is_coca),
        _t5(text) if is_t5 else _text(text, quick_gelu, is_coca),
        _decoder(_part(config, "multimodal_cfg"), quick_gelu) if is_coca else None,
        config.get("custom_text", bool, False) or is_t5 or is_coca,
        text.get("hf_tokenizer_name", str, text.get("hf_model_name", str, _CLIP_TOKENIZER)),
        colours,
    )
    for each in (config, vision, text):
        each.finish(["output_tokens"])
    if decoder := architecture.decoder:
        own = architecture.text
        if not isinstance(own, TextSizes) or not isinstance(architecture.vision, VitSizes):
            config.refuse("multimodal_cfg", "needs a ViT and CLIP's own text tower")
        if embed_dim % architecture.vision.pool_heads:
            vision.refuse("attn_pooler_heads", "must divide 'embed_dim'")
        if not decoder.width == own.stack.width == embed_dim:
            config.refuse("multimodal_cfg", "needs the width of the text and of 'embed_dim'")
    return architecture


def _unwrapped(whole: Config) -> tuple[Config, Colours]:
    """The hub's open_clip_config.json has the model's config beside that of its images."""
    if "model_cfg" not in whole:
        return whole, Colours()
    model = _part(whole, "model_cfg")
    images = Config(f"{whole.path}: preprocess_cfg", whole.get("preprocess_cfg", dict, {}))
    images.require(interpolation="bicubic", resize_mode="shortest", mode="RGB")
    given = {key: images.get(key, list) for key in ("mean", "std") if key in images}
    for key, values in given.items():
        are_numbers = len(values) == 3 and all(type(value) in (int, float) for value in values)
        if not are_numbers or (key == "std" and min(values) <= 0):
            images.refuse(key, f"cannot be {values}")
    images.finish(["size", "fill_color"])
    whole.finish([])
    return model, Colours(**{key: tuple(values) for key, values in given.items()})


def _part(config: Config, key: str) -> Config:
    return Config(f"{config.path}: {key}", config.get(key, dict))


def _stack(config: Config, width: int, heads: int, quick_gelu: bool) -> Stack:
    if not heads or width % heads:
        config.refuse("width", f"is {width}, which cannot be divided among its heads")
    hidden = int(width * config.number("mlp_ratio", 4))
    return Stack(width, heads, config.size("layers", 12), hidden, quick_gelu)


def _vision(config: Config, quick_gelu: bool, is_coca: bool) -> VitSizes | ResNetSizes:
    size, width = config.size("image_size", 224), config.size("width", 768)
    head_width = config.size("head_width", 64)
    config.require(patch_dropout=0)
    layers = config.get("layers", int | list, 12)
    if isinstance(layers, list):
        if len(layers) != 4 or not all(type(count) is int and count > 0 for count in layers):
            config.refuse("layers", f"must be four positive numbers, but is {layers}")
        if size % 32:
            config.refuse("image_size", f"must be a multiple of 32, but is {size}")
        if width < 2 or 32 * width % head_width:
            config.refuse("width", "must be at least 2, and 'head_width' must divide 32 times it")
        return ResNetSizes(size, width, layers, 32 * width // head_width)
    if config.get("attentional_pool", bool, False) != is_coca:
        config.refuse("attentional_pool", "must be true just where there is a 'multimodal_cfg'")
    patch_size = config.size("patch_size", 16)
    if patch_size > size:
        config.refuse("patch_size", "is larger than the image")
    return VitSizes(
        size,
        patch_size,
        _stack(config, width, width // head_width, quick_gelu),
        config.size("attn_pooler_queries", 256) if is_coca else 0,
        config.size("attn_pooler_heads", 8),
    )


def _text_stack(config: Config, quick_gelu: bool) -> Stack:
    return _stack(config, config.size("width", 512), config.size("heads", 8), quick_gelu)


def _context_length(config: Config) -> int:
    length = config.size("context_length", 77)
    if length < 3:
        config.refuse("context_length", "leaves no room for a text")
    return length


def _text(config: Config, quick_gelu: bool, is_coca: bool) -> TextSizes:
    config.require(pad_id=0, pool_type="argmax")
    embed_cls = config.get("embed_cls", bool, False)
    if embed_cls != is_coca:
        config.refuse("embed_cls", "must be true just where there is a 'multimodal_cfg'")
    stack = _text_stack(config, quick_gelu)
    return TextSizes(_context_length(config), config.size("vocab_size", 49408), stack, embed_cls)


def _decoder(config: Config, quick_gelu: bool) -> Stack:
    stack = _text_stack(config, quick_gelu)
    # Those of the text tower count.
    config.finish(["context_length", "vocab_size", "attn_pooler_heads"])
    return stack


def _t5(text: Config) -> T5Sizes:
    text.require(hf_pooler_type="mean_pooler", hf_proj_type="mlp")
    if "hf_model_config" not in text:
        text.refuse(
            "hf_model_config", "must give the T5's sizes, as in configs/mt5-base-ViT-B-32.json"
        )
    config = _part(text, "hf_model_config")
    config.require(
        feed_forward_proj="gated-gelu",
        layer_norm_epsilon=1e-6,
        relative_attention_num_buckets=32,
        relative_attention_max_distance=128,
    )
    dropout = config.get("dropout_rate", int | float, 0.1)
    if not 0 <= dropout < 1:
        config.refuse("dropout_rate", f"must lie in [0, 1), but is {dropout}")
    keys = ("vocab_size", "d_model", "num_heads", "d_kv", "d_ff", "num_layers")
    vocab_size, width, heads, head_width, hidden, layers = map(config.size, keys)
    config.finish([])
    length = _context_length(text)
    return T5Sizes(length, vocab_size, width, heads, head_width, hidden, layers, dropout)
