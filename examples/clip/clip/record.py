"""A run's folder. Only the first process writes to it."""

import json
from datetime import datetime
from pathlib import Path

import numpy as np

import abele
import popdist
from clip.checkpoints import Settings, checkpoints_in, is_optimizers, save_checkpoint, save_weights
from clip.options import Options, trains
from common.files import read_text, write_text


class Record:
    """Nothing is written before `begin`, so a run that cannot start does not use up its name."""

    def __init__(self, options: Options) -> None:
        model = Path(options.model).name.removesuffix(".json")
        started = f"{datetime.now():%Y_%m_%d-%H_%M_%S}"
        name = options.name or f"{started}-model_{model}-lr_{options.lr}-b_{options.batch_size}"
        self.folder: Path = options.logs / name
        self.is_first = popdist.getInstanceIndex() == 0
        self._options, self._checkpoints = options, self.folder / "checkpoints"
        is_used = (self.folder / "out.log").exists() or checkpoints_in(self._checkpoints)
        if self.is_first and is_used and options.resume != "latest":
            raise ValueError(f"{self.folder} exists; give another --name, or --resume latest")

    def checkpoint_to_resume(self) -> Path | None:
        if self._options.resume != "latest":
            return Path(self._options.resume) if self._options.resume else None
        latest = next(reversed(checkpoints_in(self._checkpoints).values()), None)
        if not latest and not trains(self._options):
            raise ValueError(f"{self._checkpoints} has no checkpoint to evaluate")
        return latest

    def begin(self) -> None:
        if not self.is_first:
            return
        self._checkpoints.mkdir(parents=True, exist_ok=True)
        path, flags = self.folder / "params.txt", sorted(vars(self._options).items())
        lines = [f"{name}: {_on_one_line(value)}" for name, value in flags]
        if path.exists():
            if not trains(self._options):
                return
            if changed := [line for line in read_text(path).splitlines() if line not in lines]:
                self.log(f"Flags that were otherwise: {', '.join(changed).replace(': ', '=')}")
        write_text(path, "\n".join(lines) + "\n")

    def log(self, message: str) -> None:
        if self.is_first:
            line = f"{datetime.now():%Y-%m-%d,%H:%M:%S} | {message}"
            print(line, flush=True)
            _append(self.folder / "out.log", line)

    def report(self, epoch: int, metrics: dict[str, float]) -> None:
        self.log(f"Eval Epoch: {epoch} " + " ".join(f"{k}: {v:.4f}" for k, v in metrics.items()))
        if self.is_first:
            _append(self._checkpoints / "results.jsonl", json.dumps({"epoch": epoch} | metrics))

    def save(self, session: abele.LoadedSession, epoch: int, settings: Settings) -> None:
        """Every process must call it."""
        variables: dict[str, abele.HostData] = {**session.get_tensors_data(session.variables)}
        if not self.is_first:
            return
        for name, value in variables.items():
            if not is_optimizers(name) and not np.isfinite(np.asarray(value)).all():
                raise ValueError(
                    f"training has diverged, so epoch {epoch} is not saved: see {name}"
                )
        # First, since a run that resumes from its last checkpoint has nothing left to do.
        if epoch == self._options.epochs:
            save_weights(self.folder, variables)
        self.log(f"Saved {save_checkpoint(self._checkpoints, variables, epoch, settings)}")
        if self._options.delete_previous_checkpoint:
            for earlier, path in checkpoints_in(self._checkpoints).items():
                if earlier < epoch:
                    path.unlink()


def _on_one_line(value: object) -> str:
    return str(value) if str(value).isprintable() else repr(str(value))


def _append(path: Path, line: str) -> None:
    with path.open("a", encoding="utf-8", errors="backslashreplace") as file:
        file.write(line + "\n")
