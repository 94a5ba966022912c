"""Tiny models of each family, in folders like those on the hub."""

import base64
import io
import json
from pathlib import Path

import numpy as np

import abele
from llm.options import ModelOptions
from llm.pretrained import load_model
from main import main

WIDTH, MLP, VOCABULARY = 48, 40, 320
LIKE_LLAMA = {
    "vocab_size": VOCABULARY,
    "hidden_size": WIDTH,
    "intermediate_size": MLP,
    "num_hidden_layers": 2,
    "num_attention_heads": 6,
    "rms_norm_eps": 1e-5,
    "eos_token_id": 257,
}
LLAMA_3 = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}
CONFIGS = {
    "llama": {
        **LIKE_LLAMA,
        "model_type": "llama",
        "num_key_value_heads": 2,
        "tie_word_embeddings": True,
        "rope_theta": 500.0,
        "rope_scaling": LLAMA_3,
    },
    "llama-biased": {
        **LIKE_LLAMA,
        "model_type": "llama",
        "attention_bias": True,
        "mlp_bias": True,
        "head_dim": 4,
        "rope_parameters": {"rope_type": "linear", "factor": 2.0, "rope_theta": 10000.0},
    },
    "qwen2": {
        **LIKE_LLAMA,
        "model_type": "qwen2",
        "num_key_value_heads": 3,
        "use_sliding_window": True,
        "sliding_window": 5,
        "max_window_layers": 1,
    },
    "qwen": {
        "model_type": "qwen",
        "vocab_size": VOCABULARY,
        "hidden_size": WIDTH,
        "intermediate_size": 2 * MLP,
        "num_hidden_layers": 2,
        "num_attention_heads": 6,
        "kv_channels": 8,
        "layer_norm_epsilon": 1e-5,
        "rotary_pct": 0.5,
        "no_bias": True,
        "seq_length": 200,
    },
    "baichuan": {
        **LIKE_LLAMA,
        "model_type": "baichuan",
        "eos_token_id": 2,
        "max_position_embeddings": 4096,
    },
    "baichuan2-13b": {
        **LIKE_LLAMA,
        "model_type": "baichuan",
        "eos_token_id": 2,
        "model_max_length": 4096,
        "z_loss_weight": 0.01,
    },
}
TEMPLATE = "{% for m in messages %}[{{ m.role[0] }}]{{ m.content }}{{ eos_token }}{% endfor %}[a]"
WORDS = ["one", "two", "six", "ten"]


def shapes_of(config):
    family, size = config["model_type"], config.get("head_dim", 8)
    q, kv = 6 * size, config.get("num_key_value_heads", 6) * size
    mlp = {"gate_proj": (MLP, WIDTH), "up_proj": (MLP, WIDTH), "down_proj": (WIDTH, MLP)}
    layer = {
        "input_layernorm": (WIDTH,),
        "post_attention_layernorm": (WIDTH,),
        "self_attn.o_proj": (WIDTH, q),
    }
    layer |= {f"mlp.{name}": shape for name, shape in mlp.items()}
    top, prefix = (
        {"model.embed_tokens": (VOCABULARY, WIDTH), "model.norm": (WIDTH,)},
        "model.layers",
    )
    if family == "qwen":
        layer = {
            "ln_1": (WIDTH,),
            "ln_2": (WIDTH,),
            "attn.c_attn": (3 * q, WIDTH),
            "attn.c_proj": (WIDTH, q),
            "mlp.w1": (MLP, WIDTH),
            "mlp.w2": (MLP, WIDTH),
            "mlp.c_proj": (WIDTH, MLP),
        }
        top, prefix = (
            {"transformer.wte": (VOCABULARY, WIDTH), "transformer.ln_f": (WIDTH,)},
            "transformer.h",
        )
    elif family == "baichuan":
        layer["self_attn.W_pack"] = (3 * q, WIDTH)
    else:
        layer |= {
            f"self_attn.{n}_proj": (rows, WIDTH) for n, rows in zip("qkv", (q, kv, kv), strict=True)
        }
    if not config.get("tie_word_embeddings"):
        top["lm_head"] = (VOCABULARY, WIDTH)
    biased = {"qwen": ("c_attn",), "qwen2": ("q_proj", "k_proj", "v_proj")}.get(
        family, ("_proj",) if config.get("mlp_bias") else ()
    )
    modules = top | {
        f"{prefix}.{i}.{name}": shape for i in range(2) for name, shape in layer.items()
    }
    biases = {f"{name}.bias": shape[:1] for name, shape in modules.items() if name.endswith(biased)}
    return {f"{name}.weight": shape for name, shape in modules.items()} | biases


def write_byte_tokenizer(folder):
    """Each byte is its own token. Then come <s> and </s>."""
    shown = [*range(33, 127), *range(161, 173), *range(174, 256)]
    hidden = [byte for byte in range(256) if byte not in shown]
    vocabulary = {chr(byte): byte for byte in shown} | {
        chr(256 + i): b for i, b in enumerate(hidden)
    }
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    level = {
        "type": "ByteLevel",
        "add_prefix_space": False,
        "trim_offsets": False,
        "use_regex": False,
    }
    start, text = (
        {"SpecialToken": {"id": "<s>", "type_id": 0}},
        {"Sequence": {"id": "A", "type_id": 0}},
    )
    fields = {
        "version": "1.0",
        "added_tokens": [
            {"id": i, "content": name, "special": True, **flags}
            for i, name in enumerate(("<s>", "</s>"), 256)
        ],
        "pre_tokenizer": level,
        "decoder": level,
        "post_processor": {
            "type": "TemplateProcessing",
            "single": [start, text],
            "pair": [text, {"Sequence": {"id": "B", "type_id": 0}}],
            "special_tokens": {"<s>": {"id": "<s>", "ids": [256], "tokens": ["<s>"]}},
        },
        "model": {"type": "BPE", "vocab": vocabulary, "merges": []},
    }
    (folder / "tokenizer.json").write_text(json.dumps(fields))
    (folder / "tokenizer_config.json").write_text(
        json.dumps({"eos_token": "</s>", "chat_template": TEMPLATE})
    )


def write_tokenizer(folder, family):
    if family == "qwen":
        lines = (f"{base64.b64encode(bytes([byte])).decode()} {byte}\n" for byte in range(256))
        (folder / "qwen.tiktoken").write_text("".join(lines))
    elif family == "baichuan":
        import sentencepiece  # noqa: PLC0415

        model = io.BytesIO()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(WORDS),
            model_writer=model,
            model_type="char",
            byte_fallback=True,
            vocab_size=269,
            minloglevel=2,
        )
        (folder / "tokenizer.model").write_bytes(model.getvalue())
    else:
        write_byte_tokenizer(folder)


def write_model(name, folder="base", dtype=np.float32, **changes):
    """Gives the weights."""
    config, random, folder = CONFIGS[name], np.random.default_rng(0), Path(folder)
    weights = {
        key: random.normal(len(shape) == 1 and key.endswith("weight"), 0.2, shape).astype(dtype)
        for key, shape in shapes_of(config).items()
    }
    folder.mkdir()
    abele.save_tensors(folder / "model.safetensors", weights, {"format": "pt"})
    (folder / "config.json").write_text(json.dumps(config | changes))
    write_tokenizer(folder, config["model_type"])
    return weights


def write_data(folder="data"):
    """The task is to say a word backwards."""
    Path(folder).mkdir()
    lines = "".join(json.dumps({"src": word, "tgt": word[::-1]}) + "\n" for word in WORDS)
    Path(folder, "train.json").write_text(8 * lines)
    Path(folder, "dev.json").write_text(lines)


def opened(folder, **options):
    return load_model(Path(folder), ModelOptions(model_name_or_path=str(folder), **options))


def llm(*words):
    main([str(word) for word in words])


def predicted(*words):
    llm("predict", "--output-file", "predicted.jsonl", *words)
    return [
        json.loads(line)["output"] for line in Path("predicted.jsonl").read_text().split("\n")[:-1]
    ]
