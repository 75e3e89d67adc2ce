"""Data that does not fit the budget gives the result of data that does."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import widesift as ws
from oracles import Objective
from problems import counts
from storage import KINDS, spilled
from widesift._runtime.memory import memory_limit
from widesift._runtime.progress import reporting
from widesift.matrix.pieces import as_piece

CHUNKED = [kind for kind in KINDS if kind.startswith(("disk", "dask"))]


@pytest.mark.parametrize("kind", CHUNKED)
@pytest.mark.parametrize("shape", [(60, 80), (600, 40)])
def test_with_no_room_to_gather(kind, shape, shrink):
    X, y = counts(*shape)
    X[::7, 3] = np.nan
    model = ws.SparseLDACV(cv=2, screen=20, alphas=5, eps=0.05, ridge=0.0, normalize="library")
    expected = model.fit(X, y).predict_proba(X), model.get_support(), model.novelty(X)
    shrink("no decoded designs")
    with memory_limit(1):
        stored = KINDS[kind](X, None)
        model.fit(stored, y)
        assert_array_equal(model.get_support(), expected[1])
        assert_allclose(model.predict_proba(stored), expected[0], atol=2e-3)
        assert_allclose(model.novelty(stored), expected[2], rtol=1e-6)


def test_rows_and_columns_in_any_order():
    X, _ = counts()
    rng = np.random.default_rng(0)
    rows, again, columns = rng.integers(60, size=50), rng.permutation(50)[:30], rng.permutation(80)[:70]
    for convert in (np.asarray, sparse.csr_array):
        assert_array_equal(
            spilled(convert, 25, 33)(X, None)[rows][again, columns], X[rows][again][:, columns]
        )


@pytest.mark.parametrize("kind", CHUNKED)
def test_infinity_is_located(kind):
    X, y = counts()
    X[[41, 55], [70, 2]] = np.inf
    with pytest.raises(ValueError, match="row 41, column 70"):
        ws.SparseLDA().fit(KINDS[kind](X, None), y)


def test_a_final_fit_from_the_gram_matrix_has_a_true_gap(shrink):
    X, y = counts(900, 40)
    shrink("a compressed final fit")
    with memory_limit(1):
        path = ws.scoring_path(KINDS["disk_csr"](X, None), y, alphas=6, tol=1e-8)
    true = [Objective(X, y).gap(path.coef(i), alpha) for i, alpha in enumerate(path.alphas)]
    assert (np.array(true) <= path.gaps + 1e-14).all()
    assert path.gaps.max() <= 1e-8


def test_all_folds_share_the_screen_and_the_fetch():
    X, y = counts(60, 4000)
    stored, passes = KINDS["disk_csr"](X, None), []
    with reporting(lambda done, total: passes.append(done == 0)):
        ws.SparseLDACV(screen=100, normalize="none").fit(stored, y, groups="none")
    assert sum(passes) == 5  # infinities, blanks, the screen, the screened columns, and the scale check's


@pytest.mark.parametrize("shape", [(90, 400), (5000, 60)])
@pytest.mark.parametrize("memory", [1, None])
def test_a_covariate_adds_few_passes(shape, memory):
    X, y = counts(*shape)
    age = np.random.default_rng(0).normal(50, 5, (len(y), 1)) + y[:, None]

    def fit(table, **options):
        passes, model = (
            [],
            ws.SparseLDACV(cv=2, screen=30, alphas=6, ridge=0.0, normalize="library", **options),
        )
        with memory_limit(memory), reporting(lambda done, total: passes.append(done == 0)):
            return model.fit(table, y), sum(passes)

    stored = spilled(sparse.csr_array, len(y) // 3, 10**6)(X, None)
    model, passes = fit(stored.beside(age), covariates=[-1])
    expected, _ = fit(np.hstack([X, age]), covariates=[-1])
    assert passes <= 1.3 * fit(stored)[1] + 5
    assert_allclose(
        model.predict_proba(np.hstack([X, age])), expected.predict_proba(np.hstack([X, age])), atol=2e-3
    )


@pytest.mark.parametrize(
    "rows", [np.arange(3, 900, 2), np.array([5, 5, 2]), np.array([-1]), np.array([], int)]
)
def test_rows_of_a_large_sparse_piece(rows):
    X = np.random.default_rng(0).poisson(0.5, (900, 300))
    np.testing.assert_array_equal(as_piece(sparse.csr_array(X)).take_rows(rows).values(), X[rows])
