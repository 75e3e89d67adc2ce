"""Threads and worker processes give what a plain loop gives."""

import multiprocessing
import os
import subprocess
import sys
import threading
import time
import warnings

import psutil
import pytest
from pandas.testing import assert_frame_equal

import widesift as ws
from problems import planted
from widesift import _processes
from widesift._processes import process_map
from widesift._runtime.threads import available_threads, parallel_map, threads
from widesift.selection import tuning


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


def in_processes(function, count=4):
    """The calling thread holds on to its first job until the other has finished one."""
    other, caller = threading.Event(), threading.get_ident()

    def finished(_):
        assert other.wait(120) if threading.get_ident() == caller else other.set() is None

    with threads(2):
        return process_map(function, range(count), True, finished)


def test_jobs_run_in_a_process_that_is_gone_afterwards():
    jobs, owners = zip(*in_processes(lambda job: (job, os.getpid())), strict=True)
    assert jobs == (0, 1, 2, 3)
    (worker,) = set(owners) - {os.getpid()}
    assert not psutil.pid_exists(worker)


def test_a_job_that_cannot_travel_or_whose_worker_dies_is_done_here():
    lock, here = threading.Lock(), os.getpid()
    assert in_processes(lambda job: lock and job) == [0, 1, 2, 3]
    assert in_processes(lambda job: job if os.getpid() == here else os._exit(1)) == [0, 1, 2, 3]


def test_warnings_and_errors_reach_the_caller():
    with pytest.warns(UserWarning, match="from job 1"):
        in_processes(lambda job: job == 1 and warnings.warn("from job 1", stacklevel=1))
    with threads(2), pytest.raises(ZeroDivisionError):
        process_map(lambda job: time.sleep(0.2) or 1 / (job - 1), range(3), True, lambda _: None)


def test_repeats_and_shuffles_are_the_same_in_processes(monkeypatch):
    X, y = planted(30, 40, shift=0.5)
    options, seen = {"repeats": 6, "permutations": 19}, []
    expected = ws.assess(ws.SparseLDA(), X, y, n_jobs=1, **options)
    monkeypatch.setattr(_processes, "WORKER_SECONDS", 1e-9)
    found = ws.assess(ws.SparseLDA(), X, y, n_jobs=2, progress=lambda done, _: seen.append(done), **options)
    assert 0.05 < found.p_value == expected.p_value
    assert_frame_equal(found.predictions, expected.predictions, check_exact=True)
    assert seen == list(range(1, (6 + 19) * 5 + 1))


def test_tiny_fits_and_their_shuffles_stay_on_one_thread(monkeypatch):
    X, y = planted(30, 40)

    def used():
        seen = set()
        options = {"permutations": 6, "n_jobs": 2, "progress": lambda *_: seen.add(threading.get_ident())}
        ws.assess(ws.SparseLDA(), X, y, **options)
        return len(seen)

    monkeypatch.setattr(_processes, "WORKER_SECONDS", 1e9)
    assert used() > 1
    monkeypatch.setattr(tuning, "TINY_WORK", X.size * len(set(y)))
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


def test_workers_end_when_their_parent_is_killed():
    program = (
        "import os, time; from widesift._processes import process_map, threads\n"
        "here = os.getpid()\n"
        "def job(_): os.getpid() == here or print(os.getpid(), flush=True); time.sleep(600)\n"
        "with threads(2): process_map(job, range(2), True, print)"
    )
    with subprocess.Popen(
        [sys.executable, "-c", program], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as parent:
        assert int(parent.stdout.readline()) != parent.pid
        parent.kill()
        parent.wait()
        assert parent.communicate(timeout=60)[0] == b""  # the pipe closes once every holder has ended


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
