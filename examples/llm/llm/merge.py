"""The command `merge`."""

from functools import partial
from pathlib import Path

from abele import nn
from common.files import read_json, read_json_if_any, write_json
from llm import adapters
from llm.architecture import variant_of
from llm.options import MergeOptions
from llm.pretrained import (
    PROGRAM,
    copy_side_files,
    find_folder,
    load_model,
    require_no_model,
    store_in,
)

_SHARD_BYTES = 5 * 10**9


def merge(options: MergeOptions) -> None:
    source, output = find_folder(options.model_name_or_path), options.output_path
    if output.exists() and output.samefile(source):
        raise ValueError("--output_path is the model's own folder, whose weights would be lost")
    require_no_model(output, except_for=partial(_may_be_replaced, options.lora_path))
    model = load_model(source, options)
    adapters.require_not_merged(source, options.lora_path)
    digest = adapters.digest_of(options.lora_path)
    # Before the sum only if that loses nothing, so that it is rounded once.
    store_in(model, "stored" if options.dtype == "stored" else "float32", options.device)
    adapters.load_adapters(model, options.lora_path)
    nn.merge_lora(model, options.device)
    store_in(model, options.dtype, options.device)

    output.mkdir(parents=True, exist_ok=True)
    model.save(output / "model.safetensors", {"format": "pt"}, _SHARD_BYTES)
    copy_side_files(source, output)
    config = read_json(source / "config.json") | variant_of(options)
    config["_merged_adapters"] = [*config.get("_merged_adapters", []), digest]
    if options.dtype != "stored":
        config |= dict.fromkeys({"torch_dtype"} | (config.keys() & {"dtype"}), options.dtype)
    write_json(output / "config.json", config)
    if (output / adapters.CONFIG).exists():
        # Transformers would load the adapter there, and its base, in place of this model.
        aside = output / "adapter"
        aside.mkdir(exist_ok=True)
        for name in (adapters.WEIGHTS, adapters.CONFIG):
            (output / name).replace(aside / name)
        print(f"moved the adapter to {aside}")
    print(f"wrote the merged model to {output}")


def _may_be_replaced(adapter_folder: Path, path: Path) -> bool:
    """What an earlier merge wrote may, and the tokenizer that is often saved with an adapter."""
    folder = path.parent
    if (folder / PROGRAM).exists():
        return False
    if "_merged_adapters" in read_json_if_any(folder / "config.json"):
        return True
    return folder.samefile(adapter_folder) and not path.name.startswith(("model", "config"))
