"""What the commands print: results on standard output, and all else on standard error."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache, partial
from typing import Any

import click

from widesift._messages import one_line

# Seconds before a pass gets a bar.
PATIENCE = 0.5


def say(text: str) -> None:
    """Print one line of a result."""
    click.echo(one_line(text))


def tell(text: str) -> None:
    """Print one line of a message."""
    click.echo(one_line(text), err=True)


def show_warning() -> Callable[..., None]:
    """Return a `warnings.showwarning` that prints each distinct warning once, as one plain line."""
    tell_once = cache(tell)
    return lambda message, *_, **__: tell_once(f"Warning: {message}")


def explain_compiling() -> AbstractContextManager[object]:
    """Say why the first run waits."""
    from widesift._runtime.compiling import on_first_compile

    return on_first_compile(lambda: tell("Compiling for this machine; later runs skip this wait."))


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[int, int], None]]:
    """Yield a function of (done, total) that draws a bar, on a terminal only."""
    from tqdm import tqdm

    with tqdm(desc=title, unit="fold", disable=None, leave=False) as bar:
        yield partial(_advance, bar)


def _advance(bar: Any, done: int, total: int) -> None:
    bar.total = total
    bar.update(done - bar.n)


@contextmanager
def show_passes() -> Iterator[None]:
    """On a terminal, draw a bar for each pass over a large file that lasts long enough to wait for."""
    if not sys.stderr.isatty():
        yield
        return
    from tqdm import tqdm

    from widesift._runtime.progress import reporting

    bars: list[tqdm] = []
    lock = threading.Lock()

    def advance(done: int, total: int) -> None:
        with lock:
            if not bars:
                bars.append(tqdm(desc="Reading the data", unit="block", leave=False, delay=PATIENCE))
            _advance(bars[0], done, total)
            if done >= total:
                bars.pop().close()

    try:
        with reporting(advance):
            yield
    finally:
        for bar in bars:
            bar.close()
