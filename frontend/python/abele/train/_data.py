"""Samples for a Trainer."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from abele._core import _at_caller
from abele._core.train import check_data
from abele._types import SharedArray

Arrays = SharedArray | Sequence[SharedArray]


class Data:
    """Samples, which are shuffled, split among the replicas and prefetched.

    `source` is one of these. 64-bit numbers are narrowed to 32 bits.

    - An array, or a tuple or list of arrays, whose first axes count the samples. They are borrowed.
    - Any other iterable of such arrays or tuples, of any lengths, which each epoch iterates anew.
    - A function from the number of an epoch to such an iterable.

    An epoch must give the same samples in every process, and again after a resume.

    The objective sees `batch_size` samples at a time. A step takes so many for each replica, and
    for each part that the optimizer accumulates. An iterable's samples are shuffled by drawing them
    from a pool of `shuffle_buffer`. With `prefetch`, another thread iterates.
    """

    def __init__(
        self,
        source: Arrays | Iterable[Arrays] | Callable[[int], Iterable[Arrays]],
        batch_size: int = 32,
        *,
        shuffle: bool = False,
        seed: int = 0,
        shuffle_buffer: int = 1024,
        prefetch: bool = True,
    ) -> None:
        self.batch_size = batch_size
        self.shuffle = shuffle
        self.seed = seed
        self.shuffle_buffer = shuffle_buffer
        self.prefetch = prefetch
        self._source: Any = source
        self._arrays = _arrays_in(source)
        self._is_used_up = False
        is_iterable = isinstance(source, Iterable) and not isinstance(source, str | Mapping)
        if self._arrays is None and not callable(source) and not is_iterable:
            problem = f"expected arrays, an iterable or a function, not {type(source).__name__}"
            raise TypeError(_at_caller(f"Data: {problem}"))
        check_data(self)

    def _open(self, epoch: int) -> Iterator[Sequence[Any]]:
        if self._is_used_up:
            problem = (
                "an iterator can be read only once; give a function that makes one for an epoch"
            )
            raise ValueError(_at_caller(f"Data: {problem}"))
        self._is_used_up = isinstance(self._source, Iterator)
        return map(_chunk, self._source(epoch) if callable(self._source) else self._source)


def _is_array(value: object) -> bool:
    return hasattr(value, "__array__") or hasattr(value, "__dlpack__")


def _arrays_in(source: object) -> Sequence[Any] | None:
    if _is_array(source):
        return [source]
    if isinstance(source, tuple | list) and all(map(_is_array, source)):
        return list(source)
    return None


def _chunk(item: object) -> Sequence[Any]:
    arrays = _arrays_in(item)
    if arrays is None:
        problem = f"each item must be an array or a tuple of arrays, but one is {item!r:.80}"
        raise TypeError(f"Data: {problem}")
    return arrays
