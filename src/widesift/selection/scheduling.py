"""Run the many fits of an assessment on threads, or on processes where that is quicker."""

import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from typing import TypeVar

from widesift._processes import process_count, process_map
from widesift._runtime.threads import threads
from widesift.matrix import Table
from widesift.matrix.dense import Dense
from widesift.selection.tuning import SMALL_CELLS

T = TypeVar("T")
U = TypeVar("U")

# On small data, the time of this many fits shows whether the others are worth worker processes.
TIMED_FITS = 15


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
    start = time.process_time()
    with few_threads():
        done = process_map(partial(run, table), jobs[:count], False, finished)
    later = jobs[count:]
    workers = process_count((time.process_time() - start) / count * sum(map(fits, later)))
    if later and not matrix.is_sparse:  # a view would carry its whole array to a process
        table = replace(table, matrix=Dense(matrix.values()))
    with threads(workers) if workers > 1 else few_threads():
        return done + process_map(partial(run, table), later, workers > 1, finished)
