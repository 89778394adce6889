"""All of the library's parallelism: tasks fixed by the data, shared out among a pool of threads.

The caller works too, and takes whatever the pool has not started, so a busy core costs little.
Results do not depend on the thread count so long as tasks write to separate memory.
"""

import os
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import cache
from itertools import pairwise
from math import inf
from threading import Event
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

_threads: ContextVar[int | None] = ContextVar("threads", default=None)
_deadline: ContextVar[float] = ContextVar("deadline", default=inf)


class OutOfTime(TimeoutError):
    """The work inside `time_limit` did not finish."""


def thread_count() -> int:
    """The threads in use: `NUMBA_NUM_THREADS` (by default every core), unless within `threads`."""
    return _threads.get() or numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]


def threads(count: int) -> AbstractContextManager[None]:
    """Use this many threads inside the block."""
    return _setting(_threads, count)


def time_limit(seconds: float) -> AbstractContextManager[None]:
    """Raise OutOfTime from the first task inside the block that would start too late."""
    return _setting(_deadline, min(_deadline.get(), time.monotonic() + seconds))


def serial_blas() -> AbstractContextManager[Any]:
    """Keep BLAS to one thread inside the block, since its sums change with the thread count."""
    return _blas().limit(limits=1, user_api="blas")


def run[Result](
    task: Callable[..., Result],
    arguments: Iterable[tuple[Any, ...]],
    after: Sequence[Sequence[int]] = (),
) -> list[Result]:
    """Return `[task(*each) for each in arguments]`, computed side by side.

    `after` may list, for each task, the positions of earlier ones that must finish first.
    Ctrl-C and time limits act between tasks, so a task should take under a second.
    """
    waiting = deque(enumerate(arguments))
    results: list[Any] = [None] * len(waiting)
    finished = [Event() for _ in after]
    deadline = _deadline.get()

    def work() -> None:
        try:
            while True:
                try:
                    position, each = waiting.popleft()
                except IndexError:
                    return
                for earlier in after[position] if after else ():
                    finished[earlier].wait()
                if time.monotonic() > deadline:
                    raise OutOfTime("The time limit was reached.")
                results[position] = task(*each)
                if after:
                    finished[position].set()
        except BaseException:
            waiting.clear()
            for event in finished:  # or another thread would wait for ever
                event.set()
            raise

    helper_count = min(thread_count(), len(waiting)) - 1
    helpers = [_pool(os.getpid()).submit(_alone, work) for _ in range(helper_count)]
    try:
        _alone(work) if helpers else work()
    finally:
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    return results


def spans(count: int, size: int) -> list[tuple[int, int]]:
    """Cut `range(count)` into (start, stop) pairs of at most `size`."""
    return [(start, min(start + size, count)) for start in range(0, count, size)]


def balanced_spans(offsets: NDArray[Any], size: float) -> list[tuple[int, int]]:
    """Cut rows into (start, stop) pairs of about `size` work, given its running total from 0."""
    marks = np.searchsorted(offsets, np.arange(size, offsets[-1], size))
    return list(pairwise(np.unique([0, *marks, len(offsets) - 1]).tolist()))


def _alone(work: Callable[[], None]) -> None:
    """A task that calls `run` itself stays on its own thread: the cores are taken."""
    with threads(1):
        work()


@contextmanager
def _setting(variable: ContextVar[Any], value: Any) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool for each process, because a forked child inherits none of the threads."""
    return ThreadPoolExecutor(max_workers=256, thread_name_prefix="cflib")


@cache
def _blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (SciPy brings a BLAS of its own, which must be loaded first)

    return ThreadpoolController()
