"""Tell whoever asks how far a pass over data on disk has come."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")

_listener: ContextVar[Callable[[int, int], None] | None] = ContextVar("widesift_progress", default=None)


@contextmanager
def reporting(callback: Callable[[int, int], None]) -> Iterator[None]:
    """Inside the block, each pass calls `callback(done, total)`, first with nothing done."""
    token = _listener.set(callback)
    try:
        yield
    finally:
        _listener.reset(token)


def tracked(results: Iterator[T], total: int) -> Iterator[T]:
    """Yield the `total` results of a pass, and report each. No name holds on to one."""
    listener = _listener.get() or (lambda done, total: None)
    listener(0, total)
    for done in range(1, total + 1):
        yield next(results)
        listener(done, total)
