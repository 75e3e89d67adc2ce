"""How X is stored changes nothing, and X itself is never changed."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import widesift as ws
from oracles import assert_certified, selected
from problems import counts
from storage import contents


def test_path(store):
    X, y = counts()
    expected = ws.scoring_path(X, y, alphas=6, eps=0.1, tol=1e-10)
    path = ws.scoring_path(store(X), y, alphas=6, eps=0.1, tol=1e-10)
    assert_certified(path, X, y, tol=1e-10)
    assert_allclose(path.alphas, expected.alphas, rtol=1e-12)
    assert_allclose(path.coef(5), expected.coef(5), atol=1e-6)


@pytest.mark.parametrize("weighted", [False, True])
def test_screen(store, weighted):
    X, y = counts()
    weights = np.arange(len(y)) % 4 if weighted else None
    expected = ws.FeatureScreen().fit(X, y, sample_weight=weights)
    screen = ws.FeatureScreen().fit(store(X), y, sample_weight=weights)
    assert_allclose(screen.scores_, expected.scores_, rtol=1e-12)
    assert_array_equal(screen.n_levels_, expected.n_levels_)
    assert_array_equal(screen.get_support(), expected.get_support())


def test_tuned_model(store):
    X, y = counts()
    new, _ = counts(seed=1)
    expected = ws.SparseLDACV(cv=3, screen=30, alphas=8).fit(X, y)
    model = ws.SparseLDACV(cv=3, screen=30, alphas=8).fit(store(X), y)
    assert model.alpha_ == pytest.approx(expected.alpha_)
    assert_array_equal(model.get_support(), expected.get_support())
    assert_allclose(model.predict_proba(store(new)), expected.predict_proba(new), atol=1e-3)
    assert_allclose(model.transform(store(new)), expected.transform(new), atol=1e-3)


def test_twins(store):
    X, y = counts()
    X[:, 40], X[:, 41], X[:, 42] = X[:, 0], 2 * X[:, 0], 30 - X[:, 0]
    path = ws.scoring_path(store(X), y, alphas=6, eps=0.1)
    assert_certified(path, X, y)
    assert set(selected(path.coef(5))) & {0, 40, 41, 42} == {0}
    assert_array_equal(path.twins[0], [40, 41, 42])


def test_input_is_never_modified(store):
    X, y = counts()
    stored, labels, weights = store(X), y.copy(), np.full(len(y), 2.0)
    before = contents(stored)
    ws.scoring_path(stored, labels, alphas=3, sample_weight=weights)
    ws.FeatureScreen().fit(stored, labels, sample_weight=weights)
    ws.SparseLDACV(cv=2, screen=30, alphas=4).fit(stored, labels, sample_weight=weights).predict(stored)
    for now, then in zip(contents(stored), before, strict=True):
        assert_array_equal(now, then, strict=True)
    assert_array_equal(labels, y)
    assert_array_equal(weights, 2.0)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_booleans_are_zeros_and_ones(convert):
    X, y = counts()
    flags = X > 2
    assert_certified(ws.scoring_path(convert(flags), y, alphas=5, eps=0.1), flags, y)
    scores = ws.FeatureScreen().fit(convert(flags), y).scores_
    assert_allclose(scores, ws.FeatureScreen().fit(flags.astype(float), y).scores_, rtol=1e-12)


@pytest.mark.parametrize("convert", [sparse.csr_array, sparse.csc_array])
def test_missing_values_in_sparse_input(convert):
    X, y = counts()
    X[np.random.default_rng(0).random(X.shape) < 0.05] = np.nan
    assert_certified(ws.scoring_path(convert(X), y, alphas=5, eps=0.1), X, y)
    scores = ws.FeatureScreen().fit(convert(X), y).scores_
    assert_allclose(scores, ws.FeatureScreen().fit(X, y).scores_, rtol=1e-12)


def sparse_problem(n, p):
    rng = np.random.default_rng(0)
    y = np.arange(n) % 3
    markers = (y[:, None] == np.arange(6) % 3) & (rng.random((n, 6)) < 0.8)
    noise = sparse.random_array((n, p - 6), density=0.002, random_state=rng)
    return sparse.hstack([sparse.coo_array(markers * 1.0), noise]).tocsr(), y


@pytest.mark.parametrize(
    "run",
    [
        lambda X, y: ws.scoring_path(X, y, alphas=4, eps=0.2),
        lambda X, y: ws.FeatureScreen().fit_transform(X, y),
        lambda X, y: ws.SparseLDA(alpha=0.2).fit(X, y).predict_proba(X),
        lambda X, y: ws.SparseLDACV(cv=2, alphas=4, eps=0.2).fit(X, y).transform(X),
    ],
    ids=["path", "screen", "fixed", "tuned"],
)
def test_sparse_input_is_never_made_dense(run):
    run(*sparse_problem(300, 500))  # Compiling allocates too.
    X, y = sparse_problem(3000, 40_000)
    tracemalloc.start()
    try:
        run(X, y)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < X.shape[0] * X.shape[1]  # An eighth of the dense array.
