"""Writes a Llama model for llama-bench, which feeds it random tokens and reads no result."""

import json
from pathlib import Path


def write_gguf(model_name: str, dtype: str, path: str) -> None:
    """It has the model's weights but no tokenizer, and RoPE's channels are not put in order."""
    import gguf  # noqa: PLC0415
    import huggingface_hub  # noqa: PLC0415
    import safetensors.torch  # noqa: PLC0415

    def fetch(name: str) -> str:
        return str(huggingface_hub.hf_hub_download(model_name, name))

    config = json.loads(Path(fetch("config.json")).read_text())
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    kinds = gguf.GGMLQuantizationType
    for name, weight in safetensors.torch.load_file(fetch("model.safetensors")).items():
        kind = kinds.BF16 if dtype == "bfloat16" and weight.ndim > 1 else kinds.F32
        own_name = names.get_name(name, try_suffixes=[".weight"])
        writer.add_tensor(own_name, gguf.quantize(weight.float().numpy(), kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
