"""Threads: ours run side by side, and BLAS runs on one thread inside each.

Work is split by the data's shape alone, so results do not depend on the thread count.
"""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from numbers import Integral
from typing import Any, TypeVar

import scipy.linalg  # noqa: F401  (loads SciPy's BLAS, so that the controller finds it)
from joblib import cpu_count
from threadpoolctl import ThreadpoolController

T = TypeVar("T")
U = TypeVar("U")

_budget: ContextVar[int | None] = ContextVar("widesift_threads", default=None)


class _SerialBlas:
    """The BLAS limit is process-wide: the first caller sets it and the last one lifts it."""

    def __init__(self) -> None:
        self.reset()
        self.controller: Any = None

    def reset(self) -> None:
        self.lock, self.users = threading.Lock(), 0

    def __enter__(self) -> None:
        with self.lock:
            self.controller = self.controller or ThreadpoolController().select(user_api="blas")
            if self.users == 0:
                self.limit = self.controller.limit(limits=1)
            self.users += 1

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.users -= 1
            if self.users == 0:
                self.limit.restore_original_limits()


_serial_blas = _SerialBlas()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_serial_blas.reset)


@cache
def _cores() -> int:
    return int(cpu_count())


def thread_count(n_jobs: int | None) -> int:
    """None is every core, or OMP_NUM_THREADS, which joblib sets in its workers; -1 is every core."""
    if n_jobs is None:
        limit = os.environ.get("OMP_NUM_THREADS", "")
        return max(1, min(_cores(), int(limit))) if limit.isdigit() else _cores()
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs must be a non-zero integer or None, not {n_jobs!r}")
    return n_jobs if n_jobs > 0 else max(1, _cores() + 1 + n_jobs)


@contextmanager
def threads(n_jobs: int | None) -> Iterator[None]:
    """Let `parallel_map` use `n_jobs` threads, within the share of any enclosing block."""
    count = thread_count(n_jobs)
    token = _budget.set(min(count, _budget.get() or count))
    try:
        with _serial_blas:
            yield
    finally:
        _budget.reset(token)


def parallel_map(function: Callable[[T], U], items: Iterable[T]) -> list[U]:
    """`[function(item) for item in items]`, with the threads shared out among the calls."""
    jobs = list(items)
    budget = _budget.get() or 1
    workers = min(budget, len(jobs))
    if workers <= 1:
        return [function(job) for job in jobs]
    results: list[Any] = [None] * len(jobs)
    waiting = list(reversed(range(len(jobs))))

    def work() -> None:
        _budget.set(budget // workers)
        try:
            while True:
                try:
                    index = waiting.pop()
                except IndexError:
                    return
                results[index] = function(jobs[index])
        finally:  # after an error or Ctrl-C, the other threads take no new job
            waiting.clear()

    # A pool per call leaves no thread behind for a fork to lose.
    with ThreadPoolExecutor(workers - 1) as pool:
        others = [pool.submit(copy_context().run, work) for _ in range(workers - 1)]
        copy_context().run(work)
        for other in others:
            other.result()
    return results


def parallel_stream(function: Callable[[T], U], items: Iterable[T], each: int = 1) -> Iterator[U]:
    """The same for results too large to hold all at once: there are `each` for a thread at a time."""
    jobs, step = list(items), each * (_budget.get() or 1)
    for start in range(0, len(jobs), step):
        yield from parallel_map(function, jobs[start : start + step])
