"""Screening scores against SciPy's contingency test."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import widesift as ws
from oracles import contingency_test
from problems import counts, mixed_frame, planted, real


def assert_matches_scipy(screen, X, y, categorical=()):
    frame = pd.DataFrame(X.toarray() if sparse.issparse(X) else X)
    tests = [
        contingency_test(column, y, screen.n_slices, name in categorical or column.dtype.kind not in "fiu")
        for name, column in frame.items()
    ]
    scores, n_levels, log_pvalues = np.transpose(tests)
    assert_allclose(screen.scores_, scores, rtol=1e-9, atol=1e-12)
    assert_array_equal(screen.n_levels_[n_levels > 0], n_levels[n_levels > 0])
    finite = log_pvalues > -600  # SciPy underflows beyond this.
    assert_allclose(screen.log_pvalues_[finite], log_pvalues[finite], rtol=1e-7, atol=1e-7)


@pytest.mark.parametrize("n", [7, 40, 41, 43, 250])
@pytest.mark.parametrize("n_slices", [2, 4, 7])
def test_continuous_features(n, n_slices):
    X, y = planted(n, 25)
    assert_matches_scipy(ws.FeatureScreen(n_slices=n_slices).fit(X, y), X, y)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("missing", [0.0, 0.2])
@pytest.mark.parametrize("n_slices", [3, 4, 10])
def test_tied_negative_and_missing_values(n_slices, missing, convert):
    X, y = counts(61, 90)
    X[:, ::3] *= -1
    X[:, 1::3] -= 2
    X[np.random.default_rng(0).random(X.shape) < missing] = np.nan
    assert_matches_scipy(ws.FeatureScreen(n_slices=n_slices).fit(convert(X), y), X, y)


def test_feature_missing_in_a_whole_class():
    X, y = planted(60, 5)
    X[y == 0, 1] = X[y != 2, 2] = np.nan
    assert_matches_scipy(ws.FeatureScreen().fit(X, y), X, y)


def test_mixed_frame():
    X, y = mixed_frame()
    assert_matches_scipy(ws.FeatureScreen().fit(X, y), X, y)


@pytest.mark.parametrize("categorical", [["b", "d"], [1, 3], [False, True, False, True]])
def test_numbers_declared_categorical(categorical):
    rng = np.random.default_rng(0)
    X, y = pd.DataFrame(rng.integers(0, 12, (150, 4)), columns=list("abcd")), rng.integers(0, 3, 150)
    assert_matches_scipy(ws.FeatureScreen(categorical=categorical).fit(X, y), X, y, ["b", "d"])


@pytest.mark.parametrize(
    "name", ["srbct", "gastric_nmr", "mixology_demo", "splice", "audiology", "arrhythmia", "ehgdp_microsat"]
)
def test_real_sets(shared, name):
    X, y = real(shared, name)
    X = pd.DataFrame(X).iloc[:, :100]
    assert_matches_scipy(ws.FeatureScreen().fit(X, y), X, y)


def test_mostly_zero_marker_is_seen():
    y = np.repeat([0, 1], [90, 10])
    marker = np.where(y == 1, -np.arange(100.0), 0.0)
    assert_allclose(ws.FeatureScreen().fit(np.column_stack([marker, -marker]), y).scores_, 1 / np.log(2))


def test_coding_does_not_change_a_score():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 3, 200)
    dosage, flag = rng.binomial(2, 0.05 + 0.1 * y), rng.binomial(1, 0.05 + 0.1 * y)
    letters = np.array(["AA", "Aa", "aa"])[dosage]
    X = pd.DataFrame(
        {"dosage": dosage, "swapped": 2 - dosage, "letters": letters, "flag": flag, "not": 1 - flag}
    )
    scores = ws.FeatureScreen().fit(X, y).scores_
    assert scores.min() > 0
    assert_allclose(scores, scores[[0, 0, 0, 3, 3]], rtol=1e-12)


def test_features_whose_pvalues_underflow_stay_ranked():
    rng = np.random.default_rng(0)
    y = np.arange(6000) % 3
    X = np.column_stack(
        [np.where(rng.random(6000) < noise, rng.integers(0, 3, 6000), y) for noise in (0.1, 0.05)]
    )
    screen = ws.FeatureScreen(k=1).fit(X, y)
    assert_array_equal(screen.get_support(), [False, True])
    half = screen.scores_ * np.log(3) * len(y) / 2
    assert half.min() > 1000
    # With four degrees of freedom the tail is exactly (1 + χ²/2) exp(−χ²/2).
    assert_allclose(screen.log_pvalues_, np.log1p(half) - half, rtol=1e-9)
