"""Run the many fits of an assessment on threads, or on processes where that is quicker.

A small fit spends much of its time in Python, where threads take turns. A process takes seconds to start,
but then has a core to itself.
"""

import time
import warnings
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any, TypeVar

from joblib import Parallel, delayed

from widesift._runtime.memory import budget
from widesift._runtime.threads import available_threads, parallel_map, threads
from widesift.matrix import Table, as_table
from widesift.selection.tuning import SMALL_CELLS

T = TypeVar("T")
U = TypeVar("U")

# On small data, the time of this many fits shows whether the others are worth worker processes.
TIMED_FITS = 15
# Each process must have this many seconds of work to be worth starting, and this much memory.
WORKER_SECONDS, WORKER_BYTES = 4.0, 500_000_000


def on_threads(
    run: Callable[[Any, T], U], data: Any, jobs: Sequence[T], finished: Callable[[T], None]
) -> list[U]:
    def one(job: T) -> U:
        result = run(data, job)
        finished(job)
        return result

    return parallel_map(one, jobs)


def run_fits(
    run: Callable[[Table, T], U],
    table: Table,
    jobs: Sequence[T],
    fits: Callable[[T], int],
    few_threads: Callable[[], AbstractContextManager[None]],
    finished: Callable[[T], None],
) -> list[U]:
    """`run(table, job)` for each job, which makes `fits(job)` fits. Jobs of one fit must come first."""
    matrix = table.matrix
    small = matrix.stored <= SMALL_CELLS and not (matrix.streamed or matrix.on_gpu)
    count = min(TIMED_FITS, sum(fits(job) == 1 for job in jobs)) if small else len(jobs)
    start, later, cores = time.process_time(), jobs[count:], available_threads()
    with few_threads():
        done = on_threads(run, table, jobs[:count], finished)
        seconds = (time.process_time() - start) / count * sum(map(fits, later))
        if (workers := min(cores, int(seconds / WORKER_SECONDS), budget() // WORKER_BYTES)) < 2:
            return done + on_threads(run, table, later, finished)
    if not matrix.is_sparse:  # a view would carry its whole array along
        table = replace(table, matrix=as_table(matrix.values()).matrix)
    parallel = Parallel(workers, "loky", return_as="generator", max_nbytes=None)
    for (result, raised), job in zip(
        parallel(delayed(_alone)(run, table, job) for job in later), later, strict=True
    ):
        for warning in raised:
            warnings.warn(warning, stacklevel=3)
        finished(job)
        done.append(result)
    return done


def _alone(run: Callable[[Table, T], U], table: Table, job: T) -> tuple[U, list[Any]]:
    with threads(1), warnings.catch_warnings(record=True) as caught:
        return run(table, job), [each.message for each in caught]
