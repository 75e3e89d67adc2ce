"""Run the many fits of an assessment on threads, or on processes where that is quicker.

A small fit spends much of its time in Python, where threads take turns. A process takes seconds to start,
but then has a core to itself.
"""

import time
import warnings
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from multiprocessing import current_process
from typing import Any, TypeVar

import numpy as np
from joblib.externals.loky import ProcessPoolExecutor

from widesift._runtime.memory import budget
from widesift._runtime.threads import available_threads, parallel_map, spans, threads
from widesift.matrix import Table, as_table
from widesift.selection.tuning import SMALL_CELLS

T = TypeVar("T")
U = TypeVar("U")

# On small data, the time of this many fits shows whether the others are worth worker processes.
TIMED_FITS = 15
# Each process must have this many seconds of work to be worth starting, and this much memory.
WORKER_SECONDS, WORKER_BYTES = 4.0, 500_000_000
# The table travels with each batch of jobs. This many for each process keep them all busy until the end.
BATCHES = 6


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
        workers = min(cores, int(seconds / WORKER_SECONDS), budget() // WORKER_BYTES)
        if workers < 2 or current_process().daemon:  # a daemon may have no children
            return done + on_threads(run, table, later, finished)
    return done + _on_processes(run, table, later, finished, workers)


def _on_processes(
    run: Callable[[Table, T], U], table: Table, jobs: Sequence[T], finished: Callable[[T], None], workers: int
) -> list[U]:
    # A view would carry the whole of its parent along.
    matrix = table.matrix
    matrix = matrix.take_rows(np.arange(len(table))) if matrix.is_sparse else as_table(matrix.values()).matrix
    batches = [jobs[span] for span in spans(len(jobs), -(-len(jobs) // (BATCHES * workers)))]
    # joblib's own pool would keep its workers, and their memory, for minutes after the call.
    pool, done = ProcessPoolExecutor(workers), []
    try:
        futures = [pool.submit(_alone, run, replace(table, matrix=matrix), batch) for batch in batches]
        for future, batch in zip(futures, batches, strict=True):
            results, raised = future.result()
            for warning in raised:
                warnings.warn(warning, stacklevel=4)
            for job in batch:
                finished(job)
            done += results
    finally:
        pool.shutdown(kill_workers=len(done) < len(jobs))
    return done


def _alone(run: Callable[[Table, T], U], table: Table, jobs: Sequence[T]) -> tuple[list[U], list[Any]]:
    with threads(1), warnings.catch_warnings(record=True) as caught:
        return [run(table, job) for job in jobs], [each.message for each in caught]
