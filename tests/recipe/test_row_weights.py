"""Whole-number weights equal repeated rows, and a row of weight zero leaves no trace."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.model_selection import PredefinedSplit

import widesift as ws
from oracles import assert_certified
from problems import counts, mixed_frame, planted


def with_gaps():
    X, y = planted()
    X[np.random.default_rng(0).random(X.shape) < 0.05] = np.nan
    return X, y


def sparse_counts():
    X, y = counts()
    return sparse.csr_array(X), y


@pytest.fixture(params=[with_gaps, sparse_counts, mixed_frame])
def data(request):
    return request.param()


def take(X, rows):
    return X.iloc[rows] if isinstance(X, pd.DataFrame) else X[rows]


def repeats(n):
    weights = np.random.default_rng(0).integers(0, 4, n)
    return weights, np.repeat(np.arange(n), weights)


def spoiled(X, y, held_out):
    """The same data with the held-out rows far away, in a new category and relabelled."""
    y = np.where(held_out, np.roll(y, 1), y)
    if isinstance(X, pd.DataFrame):
        X = X.copy()
        X.loc[held_out, ["dose", "site", "mass"]] = 1e12, "elbow", np.nan
        return X, y
    dense = X.toarray() if sparse.issparse(X) else X.copy()
    dense[held_out] = 1e12 * np.random.default_rng(0).normal(size=dense[held_out].shape)
    return (sparse.csr_array(dense) if sparse.issparse(X) else dense), y


@pytest.mark.parametrize("ridge", [0.0, 1.0])
def test_path_weights_equal_repeats(ridge):
    X, y = with_gaps()
    weights, rows = repeats(len(y))
    path = ws.scoring_path(X, y, alphas=10, ridge=ridge, sample_weight=weights)
    assert_certified(path, X[rows], y[rows], ridge=ridge)


@pytest.mark.parametrize("k", ["ratio", "n/log n"])
def test_screen_weights_equal_repeats(data, k):
    X, y = data
    weights, rows = repeats(len(y))
    weighted = ws.FeatureScreen(k=k).fit(X, y, sample_weight=weights)
    repeated = ws.FeatureScreen(k=k).fit(take(X, rows), y[rows])
    assert_allclose(weighted.scores_, repeated.scores_, rtol=1e-10)
    assert_allclose(weighted.log_pvalues_, repeated.log_pvalues_, rtol=1e-10)
    assert_array_equal(weighted.get_support(), repeated.get_support())


def test_model_weights_equal_repeats(data):
    X, y = data
    weights, rows = repeats(len(y))
    weighted = ws.SparseLDA(tol=1e-11).fit(X, y, sample_weight=weights)
    repeated = ws.SparseLDA(tol=1e-11).fit(take(X, rows), y[rows])
    assert_array_equal(weighted.get_support(), repeated.get_support())
    assert_allclose(weighted.predict_proba(X), repeated.predict_proba(X), atol=1e-5)


def test_tuning_weights_equal_repeats(data):
    X, y = data
    weights, rows = repeats(len(y))
    folds = np.arange(len(y)) % 3
    weighted = ws.SparseLDACV(cv=PredefinedSplit(folds), screen=5, alphas=8).fit(X, y, sample_weight=weights)
    repeated = ws.SparseLDACV(cv=PredefinedSplit(folds[rows]), screen=5, alphas=8).fit(take(X, rows), y[rows])
    assert weighted.alpha_ == pytest.approx(repeated.alpha_)
    assert weighted.cv_results_["normalize"].tolist() == repeated.cv_results_.pop("normalize").tolist()
    for name, values in repeated.cv_results_.items():
        assert_allclose(weighted.cv_results_[name], values, atol=1e-3, err_msg=name)
    assert_allclose(weighted.predict_proba(X), repeated.predict_proba(X), atol=1e-3)


def test_held_out_rows_do_not_reach_the_screen(data):
    X, y = data
    held_out = np.arange(len(y)) % 4 == 0
    screen = ws.FeatureScreen().fit(*spoiled(X, y, held_out), sample_weight=1.0 - held_out)
    expected = ws.FeatureScreen().fit(take(X, ~held_out), y[~held_out])
    assert_allclose(screen.scores_, expected.scores_, rtol=1e-10)
    assert_array_equal(screen.n_levels_, expected.n_levels_)


@pytest.mark.parametrize("tuned", [False, True])
def test_held_out_rows_do_not_reach_a_model(data, tuned):
    X, y = data
    held_out = np.arange(len(y)) % 4 == 0
    expected, model = (
        (ws.SparseLDACV(cv=3, screen=5, alphas=8) if tuned else ws.SparseLDA()).fit(
            *rows, sample_weight=1.0 - held_out
        )
        for rows in ((X, y), spoiled(X, y, held_out))
    )
    assert_allclose(model.coef_, expected.coef_, atol=1e-6)
    assert_allclose(model.predict_proba(X), expected.predict_proba(X), atol=1e-6)
