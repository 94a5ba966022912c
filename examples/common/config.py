"""Reading a config file so that no key that matters can be overlooked."""

from collections.abc import Collection
from pathlib import Path
from typing import Any, NoReturn

_NEEDED: Any = object()


class Config:
    """Each key must be read, required to have a certain value, or passed over by name."""

    def __init__(self, path: Path | str, fields: dict[str, Any]) -> None:
        self.path, self._fields, self._seen = path, fields, set[str]()

    def __contains__(self, key: str) -> bool:
        return self._fields.get(key) is not None

    def is_null(self, key: str) -> bool:
        return key in self._fields and key not in self

    def refuse(self, key: str, problem: str) -> NoReturn:
        raise ValueError(f"{self.path}: {key!r} {problem}")

    def get(self, key: str, kind: Any, default: Any = _NEEDED) -> Any:
        """Null counts as absent."""
        self._seen.add(key)
        if key not in self:
            return self.refuse(key, "is missing") if default is _NEEDED else default
        value = self._fields[key]
        if not isinstance(value, kind) or (isinstance(value, bool) and kind not in (bool, object)):
            self.refuse(key, f"cannot be {value!r}")
        return value

    def size(self, key: str, default: Any = _NEEDED) -> int:
        return int(self._positive(key, int, default))

    def number(self, key: str, default: Any = _NEEDED) -> float:
        return float(self._positive(key, int | float, default))

    def require(self, **values: Any) -> None:
        """Each key may be absent, empty or have that value. Any other is not implemented."""
        for key, value in values.items():
            given = self.get(key, object, value)
            if given != value and (value or given not in ([], {})):
                self.refuse(key, f"is {given!r}, which is not supported")

    def finish(self, idle: Collection[str], advice: str = "") -> None:
        for key in self._fields:
            if (
                key in self
                and key not in self._seen
                and key not in idle
                and not key.startswith("_")
            ):
                self.refuse(key, f"is unknown, and might change the results{advice}")

    def _positive(self, key: str, kind: Any, default: Any) -> Any:
        value = self.get(key, kind, default)
        if not 0 < value < float("inf"):
            self.refuse(key, f"must be positive, but is {value}")
        return value
