"""The outer cross-validation is honest."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import StratifiedKFold, cross_val_predict

import widesift as ws
from problems import mixed_frame, planted

pytestmark = pytest.mark.filterwarnings("ignore:no feature was selected")


def test_equals_refitting_by_hand():
    X, y = planted(shift=1.2)
    splits = list(StratifiedKFold(4).split(X, y))
    estimator = ws.SparseLDACV(cv=3, screen=30, alphas=8)
    result = ws.assess(estimator, X, y, cv=splits)
    assert not hasattr(estimator, "classes_")
    assert result.error == pytest.approx(np.mean(cross_val_predict(estimator, X, y, cv=splits) != y))
    supports = [estimator.fit(X[train], y[train]).get_support() for train, _ in splits]
    assert_array_equal(result.selection_frequency, np.mean(supports, axis=0))


def test_interval_and_baseline():
    X, y = planted(120, 50, shift=1.5)
    y[y == 2] = 1
    result = ws.assess(ws.SparseLDA(), X, y)
    low, high = result.error_interval
    assert 0 <= low < result.error < high <= 1
    assert result.error < result.baseline_error == pytest.approx(1 / 3)


def test_no_errors_is_not_certainty():
    result = ws.assess(ws.SparseLDA(alpha=0.3), *planted(30, 20, shift=20))
    assert result.error == 0
    assert 0.05 < result.error_interval[1] < 0.3


def test_pure_noise_is_at_chance():
    estimator = ws.SparseLDACV(cv=3, screen=10, alphas=6)
    errors = [ws.assess(estimator, *planted(40, 2000, 2, markers=0, seed=s), cv=4).error for s in range(10)]
    # A screen run before the split would put this near 0.1; the standard error here is about 0.03.
    assert np.mean(errors) == pytest.approx(0.5, abs=0.09)


def test_replicates_stay_on_one_side():
    X, y = planted(40, 300, 2, markers=0)
    groups = np.repeat(np.arange(40), 4)
    X, y = X[groups] + 0.05 * np.random.default_rng(1).normal(size=(160, 300)), y[groups]
    estimator = ws.SparseLDACV(cv=3, alphas=8)
    assert ws.assess(estimator, X, y).error < 0.1
    assert ws.assess(estimator, X, y, groups=groups).error > 0.3


def test_frame_with_text():
    X, y = mixed_frame()
    result = ws.assess(ws.SparseLDA(alpha=0.4), X, y)
    assert result.error < 0.15
    assert_array_equal(result.selection_frequency, [1, 1, 0, 0, 0, 0])


def test_seed_fixes_the_folds():
    X, y = planted(shift=1.0)
    first, again, other = (ws.assess(ws.SparseLDA(), X, y, random_state=seed) for seed in (3, 3, 4))
    assert_array_equal(first.selection_frequency, again.selection_frequency)
    assert not np.array_equal(first.selection_frequency, other.selection_frequency)
