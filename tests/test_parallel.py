"""Threads and worker processes give what a plain loop gives."""

import multiprocessing
import os
import pickle
import subprocess
import sys
import threading
import time
import warnings

import pytest
from pandas.testing import assert_frame_equal
from scipy import sparse

import widesift as ws
from problems import planted, sparse_counts
from widesift._runtime.threads import available_threads, parallel_map, threads
from widesift.matrix import as_table


def test_nested_calls_never_pass_the_thread_count():
    lock, busy = threading.Lock(), [0]

    def leaf(job):
        with lock:
            busy.append(busy[-1] + 1)
        time.sleep(0.001)
        with lock:
            busy.append(busy[-1] - 1)
        return job

    with threads(3):
        found = parallel_map(lambda size: parallel_map(leaf, range(size)), [30, 1, 2, 9, 0])
    assert found == [list(range(size)) for size in (30, 1, 2, 9, 0)]
    assert max(busy) <= 3


def test_a_thread_that_has_finished_helps_with_nested_work():
    def meet(_):
        time.sleep(0.005)
        return threading.get_ident()

    with threads(2):
        _, helpers = parallel_map(lambda size: set(parallel_map(meet, range(size))), [0, 40])
    assert len(helpers) > 1


def test_repeats_and_shuffles_are_the_same_in_processes(shrink):
    X, y = planted(30, 40, shift=0.5)
    options, seen = {"repeats": 6, "permutations": 19}, []
    expected = ws.assess(ws.SparseLDA(), X, y, n_jobs=1, **options)
    shrink("processes for short runs")
    found = ws.assess(ws.SparseLDA(), X, y, n_jobs=2, progress=lambda done, _: seen.append(done), **options)
    assert 0.05 < found.p_value == expected.p_value
    assert_frame_equal(found.predictions, expected.predictions, check_exact=True)
    assert seen == list(range(1, (6 + 19) * 5 + 1))


def test_workers_end_with_the_call_and_get_no_more_than_a_view(shrink):
    X, y = sparse_counts(30, 4000, 0.1)
    here, before = os.getpid(), set(multiprocessing.active_children())

    class Weighing(ws.SparseLDA):
        def fit_rows(self, table, *arguments):
            if os.getpid() != here:
                warnings.warn(f"{len(pickle.dumps(table)) < 10_000}", stacklevel=1)
            return super().fit_rows(table, *arguments)

    shrink("processes for short runs")
    with pytest.warns(UserWarning, match="True"):
        ws.assess(Weighing(), as_table(sparse.csc_array(X))[:, :20], y, repeats=4, n_jobs=2)
    assert set(multiprocessing.active_children()) <= before


def test_warnings_and_errors_of_a_process_reach_the_caller(shrink):
    here = os.getpid()

    class Odd(ws.SparseLDA):
        def fit_rows(self, *arguments):
            if os.getpid() != here:
                warnings.warn(f"in a worker, {1 / self.ridge}", stacklevel=1)
            return super().fit_rows(*arguments)

    shrink("processes for short runs")
    with pytest.warns(UserWarning, match="in a worker, 0.5"):
        ws.assess(Odd(ridge=2), *planted(30, 40), repeats=4, n_jobs=2)
    with pytest.raises(ZeroDivisionError):
        ws.assess(Odd(ridge=0), *planted(30, 40), repeats=4, n_jobs=2)


def test_tiny_fits_and_their_shuffles_stay_on_one_thread(shrink):
    X, y = planted(30, 40)

    def used():
        seen = set()
        options = {"permutations": 6, "n_jobs": 2, "progress": lambda *_: seen.add(threading.get_ident())}
        ws.assess(ws.SparseLDA(), X, y, **options)
        return len(seen)

    shrink("no processes")
    assert used() > 1
    shrink("one thread for tiny fits")
    assert used() == 1


def test_an_inner_block_takes_its_threads_from_the_outer():
    with threads(4):
        with threads(3):
            assert available_threads() == 3
        assert available_threads() == 4
        parallel_map(lambda _: parallel_map(time.sleep, [0.001] * 5), range(6))
        assert available_threads() == 4


def _sleep_on_threads():
    with threads(2):
        parallel_map(time.sleep, [0.01] * 4)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="this system cannot fork")
@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")
def test_a_fork_inside_a_block_has_its_own_threads():
    with threads(2):
        _sleep_on_threads()
        child = multiprocessing.get_context("fork").Process(target=_sleep_on_threads, daemon=True)
        child.start()
        child.join(60)
    assert child.exitcode == 0


def test_results_do_not_depend_on_which_kernels_were_loaded_first():
    script = (
        "import numpy as np, widesift as ws; X, y = np.random.default_rng(0).random((30, 40)), np.arange(30);"
        "paths = {K: ws.scoring_path(X, y % K) for K in ORDER};"
        "print([(paths[K].coef(99).tolist(), paths[K].gaps.tolist()) for K in (2, 3)])"
    )

    def run(order):
        return subprocess.check_output([sys.executable, "-c", script.replace("ORDER", str(order))])

    run((2, 3))  # Only kernels from the cache showed it.
    assert run((2, 3)) == run((3, 2))
