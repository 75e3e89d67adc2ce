"""A fixed seed gives one result, whatever runs the fit."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import pytest
from joblib import Parallel, delayed
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_info

import widesift as ws
from problems import planted

X, y = planted(60, 4000, shift=2.0)


def tuned(n_jobs):
    return ws.SparseLDACV(alphas=8, random_state=7, n_jobs=n_jobs)


def assert_same(model, expected):
    assert_array_equal(model.get_support(), expected.get_support())
    assert_allclose(model.predict_proba(X), expected.predict_proba(X), rtol=0, atol=1e-10)


@pytest.fixture(scope="module")
def expected():
    return tuned(1).fit(X, y)


@pytest.mark.parametrize("n_jobs", [None, 2, 3, -1])
def test_any_n_jobs(expected, n_jobs):
    assert_same(tuned(n_jobs).fit(X, y), expected)
    assert_array_equal(ws.FeatureScreen(n_jobs=n_jobs).fit(X, y).scores_, expected.screen_.scores)
    threaded, serial = (ws.scoring_path(X, y, alphas=4, eps=0.2, n_jobs=jobs) for jobs in (n_jobs, 1))
    assert_allclose(threaded.coef(3), serial.coef(3), rtol=0, atol=1e-10)


def test_inside_threads(expected):
    before = {pool["filepath"]: pool["num_threads"] for pool in threadpool_info()}
    with ThreadPoolExecutor(3) as pool:
        for model in pool.map(lambda n_jobs: tuned(n_jobs).fit(X, y), [2, 1, 2, 1, 2]):
            assert_same(model, expected)
    assert before.items() <= {pool["filepath"]: pool["num_threads"] for pool in threadpool_info()}.items()


def test_inside_joblib(expected):
    for model in Parallel(n_jobs=2)(delayed(tuned(2).fit)(X, y) for _ in range(2)):
        assert_same(model, expected)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="this system cannot fork")
@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")
def test_after_a_fork(expected):
    tuned(2).fit(X, y)  # The parent has used its threads before the child starts.
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_same(pool.apply_async(tuned(2).fit, (X, y)).get(timeout=300), expected)
