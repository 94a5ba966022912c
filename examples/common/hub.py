"""Hugging Face's hub."""

import re
from pathlib import Path


def find_folder(name: str, patterns: list[str]) -> Path:
    """A folder as it is, or else the hub's model. Its files that match are fetched once."""
    if Path(name).is_dir():
        return Path(name)
    if not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", name):
        raise ValueError(f"{name} is not a folder")
    # It is slow to import.
    from huggingface_hub import snapshot_download, try_to_load_from_cache  # noqa: PLC0415
    from huggingface_hub.utils.tqdm import disable_progress_bars  # noqa: PLC0415

    try:
        if isinstance(try_to_load_from_cache(name, patterns[0]), str):
            disable_progress_bars()
        return Path(snapshot_download(name, allow_patterns=patterns))
    except Exception as error:
        cause = " ".join(str(error).split())
        raise ValueError(
            f"{name} is not a folder, and the hub does not give it: {cause}"
        ) from error
