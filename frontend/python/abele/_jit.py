"""Functions of tensors as functions of host arrays."""

import threading
from collections.abc import Callable, Hashable
from contextlib import nullcontext
from dataclasses import fields, is_dataclass
from functools import partial
from typing import Any

import numpy as np

from abele import ops
from abele._core import (
    DeviceToHostStream,
    HostToDeviceStream,
    Ir,
    Session,
    Tensor,
    _at_caller,
    constant,
    d2h_stream,
    h2d_stream,
    variable,
)
from abele._core.nn import Link, compute_dtype, is_training
from abele._function_transforms import wraps
from abele._trees import leaves, map_leaves, tensors_in
from abele._types import Array
from abele.dtypes import dtype
from abele.utils import to_numpy

# States and parameters move from Session to Session, so the calls that have any take turns.
_moving_state = threading.RLock()


class State:
    """Arrays that stay on the device from one call of a jitted function to the next."""

    __module__ = "abele"

    def __init__(self, arrays: Any) -> None:
        self._arrays: list[Array] = []
        self._form = map_leaves(self._add, arrays)
        self._signature = (
            _signature(self._form, _static),
            tuple((array.shape, array.dtype) for array in self._arrays),
        )
        # While it is in a program's variables, `_arrays` is empty.
        self._home: _Slot | None = None

    def read(self) -> Any:
        """Return a copy of the present values, nested as they were given."""
        with _moving_state:
            arrays = self._home.download() if self._home else [a.copy() for a in self._arrays]
        return map_leaves(arrays.__getitem__, self._form)

    def _add(self, data: Any) -> int:
        self._arrays.append(_to_array("state", data, copy=True))
        return len(self._arrays) - 1

    def _leave_home(self) -> None:
        if self._home:
            self._arrays = self._home.download()
            self._home.resident = None
            self._home = None


class _Slot:
    """The variables that stand for a State argument in one program."""

    def __init__(self, session: Session, variables: list[Tensor]) -> None:
        self._session = session
        self._variables = variables
        self.resident: State | None = None

    def download(self) -> list[Array]:
        return list(self._session.get_tensors_data(self._variables).values())

    def admit(self, guest: State) -> None:
        if self.resident is guest:
            return
        if self.resident:
            self.resident._leave_home()
        guest._leave_home()
        self._session.write_variables_data(dict(zip(self._variables, guest._arrays, strict=True)))
        self.resident, guest._home, guest._arrays = guest, self, []


class _Call:
    """The arguments of one call, sorted into arrays, States and the rest."""

    def __init__(self, arguments: Any) -> None:
        self.arguments = arguments
        self.arrays: list[Array] = []
        self.states: list[State] = []
        self.signature = _signature(arguments, self._note), is_training(), compute_dtype()

    def _note(self, leaf: object) -> Hashable:
        if isinstance(leaf, State):
            if leaf not in self.states:
                self.states.append(leaf)
            return State, self.states.index(leaf), leaf._signature
        if _is_array(leaf):
            array = _to_array("jit", leaf)
            self.arrays.append(array)
            return np.ndarray, array.shape, array.dtype
        return _static(leaf)


class _Program:
    """A function, compiled for calls of one signature."""

    def __init__(self, fn: Callable[..., Any], call: _Call, start: Callable[[Ir], Session]) -> None:
        ir = Ir()
        with ir.main_graph:
            self._inputs: list[HostToDeviceStream] = [
                h2d_stream(array.shape, dtype.as_dtype(array)) for array in call.arrays
            ]
            variables: dict[State, list[Tensor]] = {}
            for argument in call.states:
                argument._leave_home()
                variables[argument] = [variable(array) for array in argument._arrays]
            streams = iter(self._inputs)
            lent: list[tuple[object, State]] = []

            def to_tensors(leaf: object) -> object:
                if isinstance(leaf, State):
                    lent.append((map_leaves(variables[leaf].__getitem__, leaf._form), leaf))
                    return lent[-1][0]
                return ops.host_load(next(streams)) if _is_array(leaf) else leaf

            args, kwargs = map_leaves(to_tensors, call.arguments)
            self._results = map_leaves(_to_stream, fn(*args, **kwargs))
        for tree, owner in lent:
            _refuse_rebinding(tree, variables[owner])
        self._session = start(ir)
        self._slots = [_Slot(self._session, tensors) for tensors in variables.values()]
        link = Link(self._session)
        self._link = link if link.parameters() else None

    def run(self, call: _Call) -> Any:
        for slot, argument in zip(self._slots, call.states, strict=True):
            slot.admit(argument)
        inputs = dict(zip(self._inputs, call.arrays, strict=True))
        if self._link:
            with _moving_state:
                self._link.push()
                outputs = self._session.run(inputs)
                self._link.pull()
        else:
            outputs = self._session.run(inputs)
        return map_leaves(
            lambda leaf: outputs[leaf] if isinstance(leaf, DeviceToHostStream) else leaf,
            self._results,
        )


def jit(fn: Callable[..., Any], device: str = "cpu", **options: Any) -> Callable[..., Any]:
    """Turn a function of tensors into a function of host arrays.

    Arguments and results may be nested lists, tuples and dicts. Each array arrives as a tensor,
    64 bits narrowed to 32, and each `state` as its variables. Other values are static: `fn` is
    traced and compiled once for each set of them, and of shapes and dtypes. Called with a
    tensor, as inside `grad` or another `jit`, it adds its ops to the current graph instead.
    `options` are those of a Session. The parameters of modules that `fn` uses have their present
    values in each call, and keep what it assigns.
    """
    if not callable(fn):
        raise TypeError(_at_caller(f"jit: expected a function, not {type(fn).__name__}"))
    programs: dict[Hashable, _Program] = {}
    start = partial(Session, device=device, **options)

    @wraps(fn)
    def run(*args: Any, **kwargs: Any) -> Any:
        if tensors_in((args, kwargs)):
            args, kwargs = map_leaves(_to_traced, (args, kwargs))
            return fn(*args, **kwargs)
        call = _Call((args, kwargs))
        with _moving_state if call.states else nullcontext():
            program = programs.get(call.signature)
            if program is None:
                program = programs[call.signature] = _Program(fn, call, start)
            return program.run(call)

    return run


def state(arrays: Any) -> State:
    """Copy nested lists, tuples and dicts of arrays into an argument for jitted functions.

    A function receives variables, nested in the same way, and updates them in place, as with
    `w -= rate * grad`. They are copied only when another compiled program takes them over.
    """
    return State(arrays)


def _is_array(value: object) -> bool:
    return isinstance(value, np.ndarray | np.generic) or hasattr(value, "__dlpack__")


def _to_array(function: str, data: Any, *, copy: bool = False) -> Array:
    try:
        # A mapped file is data like any other here, and no variable's backing store.
        data = np.asarray(data) if isinstance(data, np.memmap) else data
        given = to_numpy(data, downcast=False, copy=False)
    except (TypeError, ValueError) as error:
        problem = f"expected numbers or arrays of them, not {getattr(data, 'dtype', repr(data))}"
        raise TypeError(_at_caller(f"{function}: {problem}")) from error
    array = to_numpy(given, copy=copy)
    if array.dtype != given.dtype and array.dtype.kind in "iu" and (array != given).any():
        problem = f"{given[array != given][0]} does not fit in {array.dtype}"
        raise ValueError(_at_caller(f"{function}: {problem}, to which {given.dtype} is narrowed"))
    return array


def _static(value: object) -> Hashable:
    if not isinstance(value, Hashable):
        problem = f"an argument must be an array or hashable, not {type(value).__name__}"
        raise TypeError(_at_caller(f"jit: {problem}"))
    # Equality would join 1 with True and 0.0 with -0.0, and would never find a NaN again.
    return type(value), value.hex() if isinstance(value, float) else value


def _to_traced(argument: object) -> object:
    if isinstance(argument, State):
        raise TypeError(_at_caller("jit: a state cannot be passed together with a Tensor"))
    return constant(_to_array("jit", argument)) if _is_array(argument) else argument


def _refuse_rebinding(tree: object, variables: list[Tensor]) -> None:
    if list(map(id, leaves(tree))) != list(map(id, variables)):
        problem = "replacing an entry of a state would be lost; write in place, as in p[key] += x"
        raise TypeError(_at_caller(f"jit: {problem} or p[key][...] = x"))


def _to_stream(result: object) -> object:
    if not isinstance(result, Tensor):
        if is_dataclass(result) and tensors_in([getattr(result, f.name) for f in fields(result)]):
            problem = f"return tensors in lists, tuples and dicts, not a {type(result).__name__}"
            raise TypeError(_at_caller(f"jit: {problem}"))
        return result
    stream = d2h_stream(result.shape, result.dtype)
    ops.host_store(stream, result)
    return stream


def _signature(tree: Any, of_leaf: Callable[[Any], Hashable]) -> Hashable:
    if isinstance(tree, dict):
        return dict, tuple((key, _signature(child, of_leaf)) for key, child in tree.items())
    if isinstance(tree, list | tuple):
        return type(tree), tuple(_signature(child, of_leaf) for child in tree)
    return of_leaf(tree)
