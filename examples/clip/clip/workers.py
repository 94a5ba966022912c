"""Processes that decode images while the step runs."""

import multiprocessing
import os
import signal
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from threading import Thread

from clip.images import Pixels, Source, decode

Job = tuple[Sequence[Source], int, Sequence[int] | None]
"""The arguments of `decode`."""

_JOBS_PER_WORKER = 2


class Workers:
    """With a count of 0, this process does the work."""

    def __init__(self, count: int) -> None:
        # The child of a fork could hang in OpenMP.
        context = multiprocessing.get_context("spawn")
        self._pool = ProcessPoolExecutor(count, context, _begin) if count else None
        self._ahead = _JOBS_PER_WORKER * count

    def decode(self, jobs: Iterable[Job]) -> Iterator[Pixels]:
        """In the order of `jobs`."""
        try:
            yield from self._decode(jobs)
        except BrokenProcessPool:
            cause = "a process that decodes images was killed, perhaps for lack of memory"
            raise RuntimeError(f"{cause}; see --workers") from None

    def _decode(self, jobs: Iterable[Job]) -> Iterator[Pixels]:
        pending: deque[Future[Pixels]] = deque()
        for job in jobs:
            if self._pool is None:
                yield decode(*job)
                continue
            pending.append(self._pool.submit(decode, *job))
            if len(pending) > self._ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)


def _begin() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # All threads of a step wait for one that a worker has pushed off its core.
    os.nice(19)
    Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
