"""Worker processes, for long runs of small fits.

A small fit spends much of its time in Python, where threads take turns. A process takes a second to start,
but then has a core to itself.
"""

import os
import signal
import threading
import warnings
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from typing import Any, TypeVar

import psutil

from widesift._runtime.memory import budget
from widesift._runtime.threads import available_threads, parallel_map, threads

T = TypeVar("T")
U = TypeVar("U")

# Each process must have this many seconds of work to be worth starting, and this much memory.
WORKER_SECONDS, WORKER_BYTES = 1.5, 500_000_000

_worker: dict[str, Callable[[Any], Any]] = {}


def process_count(seconds: float) -> int:
    """How many processes, this one included, are worth having for jobs that take that long in all."""
    return min(available_threads(), int(seconds / WORKER_SECONDS), 1 + budget() // WORKER_BYTES)


def process_map(
    function: Callable[[T], U], items: Iterable[T], processes: bool, finished: Callable[[T], None]
) -> list[U]:
    """`parallel_map`, in which with `processes` each other thread hands its jobs to a process.

    A job that fails or warns there is done again here, so the caller sees what it would without processes.
    """
    caller, own = threading.get_ident(), threading.local()

    def attempt(job: T) -> U:
        if processes and threading.get_ident() != caller:
            with suppress(Exception):
                if not hasattr(own, "pool"):
                    own.pool = _start(workers)
                    own.ready = own.pool.submit(_install, function)
                own.ready.result()
                return own.pool.submit(_run, job).result()  # type: ignore[no-any-return]
        return function(job)

    def run(job: T) -> U:
        result = attempt(job)
        finished(job)
        return result

    with ExitStack() as workers:
        return parallel_map(run, items)


def _start(stack: ExitStack) -> Any:
    """One process, which leaves Ctrl-C to this one and ends with the `stack`."""
    from loky import ProcessPoolExecutor

    pool = ProcessPoolExecutor(1, initializer=_follow, initargs=(os.getpid(),))
    stack.callback(pool.shutdown, kill_workers=True)
    return pool


def _follow(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end when it does, even if it is killed."""

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            psutil.Process(parent).wait()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def _install(function: Callable[[Any], Any]) -> None:
    _worker["function"] = function


def _run(job: Any) -> Any:
    with threads(1), warnings.catch_warnings(action="error", category=UserWarning):
        return _worker["function"](job)
