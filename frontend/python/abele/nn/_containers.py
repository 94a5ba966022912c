"""Modules that hold others by position."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, overload

from abele._core import _at_caller
from abele.nn._module import Module

Layer = Callable[..., Any]


class ModuleList(Module):
    """Modules and functions, named by their positions.

    A module in it that holds other modules is called through `call_block`, so equal ones share
    their code. A tensor can leave such a module only as a result.
    """

    def __init__(self, layers: Iterable[Layer] = ()) -> None:
        """Append each of `layers`."""
        self._layers: list[Layer] = []
        for layer in layers:
            self.append(layer)

    def append(self, layer: Layer) -> None:
        """Add one at the end."""
        self._register(len(self), layer)
        self._layers.append(layer)

    def __len__(self) -> int:
        return len(self._layers)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._layers)

    @overload
    def __getitem__(self, position: int) -> Any: ...
    @overload
    def __getitem__(self, position: slice) -> list[Any]: ...
    def __getitem__(self, position: int | slice) -> Any:
        return self._layers[position]

    def __setitem__(self, position: int, layer: Layer) -> None:
        self._register(range(len(self))[position], layer)
        self._layers[position] = layer

    def _register(self, position: int, layer: Layer) -> None:
        if not callable(layer):
            problem = f"expected a module or a function, not {type(layer).__name__}"
            raise TypeError(_at_caller(f"{type(self).__name__}: {problem}"))
        setattr(self, str(position), layer)
        if isinstance(layer, Module):
            layer._is_listed = True


class Sequential(ModuleList):
    """Calls modules and functions in turn: `Sequential(Linear(8, 4), ops.gelu, Linear(4, 2))`."""

    def __init__(self, *layers: Layer) -> None:
        """Append each of `layers`."""
        super().__init__(layers)

    def forward(self, x: Any) -> Any:
        """Give each layer what the one before it returned."""
        for layer in self:
            x = layer(x)
        return x
