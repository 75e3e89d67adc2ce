"""What a command may use while it runs: a budget of memory, a Dask cluster, and the terminal."""

import logging
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, nullcontext
from typing import Any

from widesift._runtime.memory import memory_limit
from widesift._runtime.optional import import_optional
from widesift.cli.terminal import show_passes, tell


@contextmanager
def resources(options: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Put --memory and --scheduler into effect, and yield the options for the command itself."""
    memory, address = options.pop("memory"), options.pop("scheduler")
    if address is not None and options.get("device") == "cuda":
        raise ValueError(
            "--device cuda needs the data here, and --scheduler leaves it with the workers; use one"
        )
    with memory_limit(memory), show_passes(), nullcontext() if address is None else _cluster(address):
        yield options | {"distribute": address is not None}


@contextmanager
def _cluster(address: str) -> Iterator[None]:
    distributed = import_optional("distributed", "--scheduler needs Dask", "'dask[array,distributed]'")
    # Each failure gets one line from here, in place of Dask's tracebacks.
    logging.disable(logging.CRITICAL)
    try:
        with _connect(distributed, address) as client:
            if not client.nthreads():
                tell(f"Waiting for a worker to join {address}.")
                client.wait_for_workers(1)
            yield
    except distributed.KilledWorker:
        raise ValueError(
            f"the workers of {address} kept dying on one block; give them more memory, or lower --memory"
        ) from None
    except (CancelledError, distributed.comm.CommClosedError):
        raise ValueError(
            f"lost the Dask scheduler at {address}; start it and run the command again"
        ) from None
    finally:
        logging.disable(logging.NOTSET)


def _connect(distributed: Any, address: str) -> Any:
    try:
        return distributed.Client(address)
    except (OSError, ValueError) as error:
        raise ValueError(
            f"cannot reach a Dask scheduler at {address!r} ({error}); check that it runs, and give the "
            "address that it printed, as in tcp://HOST:8786"
        ) from None
