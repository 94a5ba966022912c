"""The base class of layers and models."""

import os
from collections.abc import Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, Self

from abele import dtypes
from abele._core import _at_caller
from abele._core.nn import Parameter, Tree
from abele._trees import leaves
from abele._types import HostData
from abele.nn._transforms import call_block


class LoadReport(NamedTuple):
    """The names that a load which is not strict has passed over."""

    missing: list[str]
    unknown: list[str]


class Module:
    """Named parameters, state and other modules: those that are assigned to its attributes.

    A subclass defines `forward`, which calling the module runs. A parameter that is assigned in two
    places is tied.
    """

    _tree: Tree
    # Set for one that a container holds.
    _is_listed = False
    # The arguments that a layer was made with.
    _settings: Mapping[str, object] = MappingProxyType({})

    def __new__(cls, *_args: Any, **_kwargs: Any) -> Self:
        """Give it its tree, so that a subclass need not call `__init__`."""
        module = super().__new__(cls)
        vars(module)["_tree"] = Tree()
        return module

    def __init__(self) -> None:
        """Start with nothing in it."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Add its ops to the current graph."""
        forward = getattr(self, "forward", None)
        if forward is None:
            raise TypeError(_at_caller(f"{type(self).__name__} has no method 'forward' to call"))
        if self._is_listed and self._tree.has_children():
            return call_block(forward, *args, **kwargs)
        return forward(*args, **kwargs)

    def parameters(self) -> dict[str, Parameter]:
        """Return them by path, frozen ones too. A tied one has its first path."""
        return dict(self._tree.parameters())

    def parameters_and_state(self) -> dict[str, Parameter]:
        """Return all that `save` writes."""
        return dict(self._tree.parameters_and_state())

    def freeze(self, *patterns: str) -> None:
        """Keep later optimizers from the paths that match, such as "blocks.*.bias", or from all.

        A pattern that matches a module matches all that is in it.
        """
        self._tree.freeze(patterns or ["*"])

    def unfreeze(self, *patterns: str) -> None:
        """Undo `freeze` for the paths that match, or for all."""
        self._tree.unfreeze(patterns or ["*"])

    def select(self, *patterns: str) -> "Module":
        """Return a new module with the very parameters that match, under the same paths."""
        selection = Module()
        selection._tree = self._tree.select(patterns)
        return selection

    def cast(self, dtype: dtypes.dtype, *patterns: str) -> None:
        """Store all parameters, or those that match, in float32, float16 or bfloat16.

        Layers convert them as they read them. Only float32 ones can be trained.
        """
        self._tree.cast(dtype, patterns or ["*"])

    def save(
        self,
        path: str | os.PathLike[str],
        metadata: Mapping[str, str] | None = None,
        max_shard_bytes: int | None = None,
    ) -> None:
        """Write the parameters and the state as safetensors."""
        self._tree.save(path, dict(metadata or {}), max_shard_bytes)

    def load(
        self,
        source: str | os.PathLike[str] | Mapping[str, HostData],
        strict: bool = True,
        *,
        keep_dtypes: bool = False,
        mmap: bool = False,
    ) -> LoadReport:
        """Set them from arrays by name, or from a safetensors file, a checkpoint or an export.

        Unless `strict`, names may be missing or unknown. With `keep_dtypes`, parameters take the
        arrays' dtypes, as if by `cast`. With `mmap` they go on reading the file, which must then
        not be changed. On an error nothing changes.
        """
        return LoadReport(*self._tree.load(source, strict, keep_dtypes, mmap))

    def __setattr__(self, name: str, value: object) -> None:
        if name in self._settings:
            self._refuse(name, "is fixed when the layer is made")
        elif isinstance(value, Module | Parameter) and hasattr(type(self), name):
            self._refuse(name, f"is taken, and cannot name a {type(value).__name__}")
        elif isinstance(value, Module | Parameter):
            self._tree.add(name, value._tree if isinstance(value, Module) else value)
        elif value is None:
            self._tree.remove(name)
        elif self._tree.find(name) is not None:
            self._refuse(
                name, f"is a Parameter, not a {type(value).__name__}; see value and assign"
            )
        elif any(isinstance(leaf, Module | Parameter) for leaf in leaves(value)):
            self._refuse(name, f"would hide what is in the {type(value).__name__}; see ModuleList")
        else:
            self._tree.remove(name)
        if isinstance(value, Parameter):
            vars(self).pop(name, None)
        else:
            super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        if self._tree.find(name) is None:
            super().__delattr__(name)
        self._tree.remove(name)

    if not TYPE_CHECKING:
        # Hidden, or a checker would accept every name.
        def __getattr__(self, name: str) -> object:
            if name in self._settings:
                return self._settings[name]
            parameter = self._tree.find(name)
            if parameter is None:
                raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")
            return parameter

    def __reduce__(self) -> NoReturn:
        raise TypeError(_at_caller("a Module cannot be copied or pickled; use its save and load"))

    def _refuse(self, name: str, problem: str) -> NoReturn:
        raise TypeError(_at_caller(f"{type(self).__name__}: {name!r} {problem}"))
