"""Refuse a batch that a model cannot honestly label."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

checking: ContextVar[bool] = ContextVar("widesift_checking", default=True)


@contextmanager
def unchecked() -> Iterator[None]:
    """Inside the block no model refuses a batch, however deep in a pipeline it is."""
    token = checking.set(False)
    try:
        yield
    finally:
        checking.reset(token)
