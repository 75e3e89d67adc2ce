"""Each way of counting gives the tables of the plain rule, whatever the layout and the folds."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import widesift as ws
from oracles import contingency_test
from storage import sparse_table
from widesift.matrix import Rows, as_table
from widesift.screening.statistics import associate, rank


def sample(kind, n, p, rng):
    if kind == "codes":
        return rng.integers(0, 4, (n, p)) - 1.0
    X = {
        "continuous": lambda: rng.normal(size=(n, p)).astype(np.float32).astype(float),
        "genotypes": lambda: rng.binomial(2, rng.random(p), (n, p)) * 1.0,
        "counts": lambda: rng.poisson(rng.gamma(0.5, 3, p), (n, p)) * 1.0,
        "rare": lambda: (
            (rng.random((n, p)) < 0.4 * rng.random(p)) * rng.integers(0, 2 + np.arange(p), (n, p)) / 4
        ),
    }[kind]()
    X[rng.random((n, p)) < 0.3 * (np.arange(p) % 3 == 0)] = np.nan
    return X


@pytest.mark.parametrize("kind", ["continuous", "genotypes", "codes", "counts", "rare"])
@pytest.mark.parametrize(("n", "p"), [(9, 5), (67, 33), (1100, 21)])
def test_folds_equal_their_own_rows_in_every_layout(kind, n, p):
    rng = np.random.default_rng(0)
    X, y = sample(kind, n, p, rng), np.arange(n) % 3
    folds = [
        Rows.everything(n),
        Rows(np.arange(n) % 4 * 1.0),
        *(Rows(1.0 * (np.arange(n) % 2 == f)) for f in (0, 1)),
    ]
    narrow = X.astype(np.int8 if kind == "codes" else np.float32)
    layouts = [
        narrow,
        np.asfortranarray(narrow),
        np.asfortranarray(X),
        X[::-1].copy()[::-1],
        sparse_table(X),
    ]
    for chosen in (folds, [folds[0], *folds[2:]]):
        found = associate(as_table(X), y, chosen)
        for rows, association in zip(chosen, found, strict=True):
            own = np.repeat(np.arange(n), rows.weights.astype(int))
            expected = [contingency_test(column, y[own])[0] for column in X[own].T]
            assert_allclose(association.adjusted, expected, atol=1e-12)
        for stored in layouts:
            for association, other in zip(found, associate(as_table(stored), y, chosen), strict=True):
                assert_array_equal(other.chi_square, association.chi_square)
                assert_array_equal(other.n_levels, association.n_levels)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("kind", ["continuous", "genotypes", "rare"])
def test_blocks_and_threads_change_nothing(kind, order, shrink):
    rng = np.random.default_rng(0)
    X, y = np.asarray(sample(kind, 300, 3005, rng), np.float32, order=order), np.arange(300) % 25
    X[-1, 1700] = 0.5  # far from the cells that are probed for codes
    layouts = (1, X), (2, X), (2, sparse_table(X))
    found = [ws.FeatureScreen(n_jobs=n_jobs).fit(stored, y).scores_ for n_jobs, stored in layouts]
    shrink("sparse columns stay sparse")  # the plain count, which shares no counting with the others
    expected = ws.FeatureScreen(n_jobs=1).fit(sparse_table(X), y).scores_
    for scores in found:
        assert_array_equal(scores, expected)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_declared_categories_take_only_their_own_levels(convert):
    rng = np.random.default_rng(0)
    X, y = convert(rng.integers(0, 7, (20_000, 40), dtype=np.int8)), np.arange(20_000) % 50
    screen = ws.FeatureScreen(categorical=np.ones(40, bool), n_jobs=1).fit(X, y)
    tracemalloc.start()
    try:
        screen.fit(X, y)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert_array_equal(screen.n_levels_, 7)
    assert peak < 8 * 50 * 20_000 * 4  # four tables with a level for each row


@pytest.mark.parametrize("count", [0, 1, 7, 99, 500])
def test_partial_ranking_starts_the_full_one(count):
    rng = np.random.default_rng(0)
    scores = rng.integers(0, 9, 100) * (1 + 1e-15 * rng.normal(size=100))
    assert_array_equal(rank(scores, count), np.argsort(-scores.round(), kind="stable")[:count])
