"""Folds, the screen inside them, the choice of alpha and calibration."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import log_loss
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit

import widesift as ws
from problems import planted, real


def test_finds_planted_markers_and_refits_on_all_rows():
    X, y = planted(90, 1000)
    model = ws.SparseLDACV().fit(X, y)
    assert model.get_support()[:6].sum() >= 5
    assert model.score(*planted(600, 1000, seed=1)) > 0.93
    assert model.gap_ <= 1e-8
    assert len({len(values) for values in model.cv_results_.values()}) == 1
    refit = ws.SparseLDA(alpha=model.alpha_, ridge=model.ridge_).fit(X, y)
    assert_array_equal(model.get_support(), refit.get_support())
    assert_allclose(model.transform(X), refit.transform(X), atol=1e-3)


def test_srbct(shared):
    X, y = real(shared, "srbct")
    train = np.arange(len(y)) % 3 != 0
    assert ws.SparseLDACV().fit(X[train], y[train]).score(X[~train], y[~train]) > 0.9


def test_probabilities_are_not_overconfident():
    gaps, losses = [], []
    for seed in range(4):
        model = ws.SparseLDACV(alphas=20).fit(*planted(90, 500, shift=1.4, seed=seed))
        new, truth = planted(1000, 500, shift=1.4, seed=100 + seed)
        probabilities = model.predict_proba(new)
        gaps.append(probabilities.max(axis=1).mean() - model.score(new, truth))
        losses.append(log_loss(truth, probabilities))
    assert abs(np.mean(gaps)) < 0.08
    assert np.mean(losses) < 0.75 * np.log(3)


def test_screen_is_that_of_feature_screen():
    X, y = planted()
    model = ws.SparseLDACV(screen=12, alphas=10).fit(X, y)
    screen = ws.FeatureScreen(k=12).fit(X, y)
    assert_allclose(model.screen_.scores, screen.scores_)
    assert_array_equal(np.sort(model.screen_.kept), screen.get_support(indices=True))
    assert not (model.get_support() & ~screen.get_support()).any()


@pytest.mark.parametrize(
    ("n", "p", "screen", "kept"),
    [(30, 3000, "auto", None), (30, 3500, "auto", 3000), (330, 3500, "auto", 3300), (30, 3500, None, None)],
)
def test_automatic_screen_is_generous(n, p, screen, kept):
    model = ws.SparseLDACV(cv=2, screen=screen, alphas=3, eps=0.5).fit(*planted(n, p, shift=5))
    assert (None if model.screen_ is None else len(model.screen_.kept)) == kept


def test_weight_zero_is_exempt_from_the_screen():
    X, y = planted()
    worst = ws.FeatureScreen().fit(X, y).scores_.argmin()
    model = ws.SparseLDACV(screen=5, alphas=10, penalty_weights=1.0 * (np.arange(200) != worst)).fit(X, y)
    assert worst in model.screen_.kept
    assert model.get_support()[worst]
    assert model.gap_ <= 1e-8


@pytest.mark.parametrize(
    "splitter", [KFold(3), ShuffleSplit(3, test_size=0.3, random_state=0), GroupKFold(3)]
)
def test_splitter_equals_its_list_of_splits(splitter):
    X, y = planted()
    groups = np.arange(len(y)) // 4 if isinstance(splitter, GroupKFold) else None
    model = ws.SparseLDACV(cv=splitter, alphas=10).fit(X, y, groups=groups)
    listed = ws.SparseLDACV(cv=list(splitter.split(X, y, groups)), alphas=10).fit(X, y)
    assert model.score(X, y) > 0.9
    assert_array_equal(model.predict_proba(X), listed.predict_proba(X))


def test_pure_noise_gives_an_empty_model_that_says_so(recwarn):
    warnings.simplefilter("always")
    empty = 0
    for seed in range(8):
        recwarn.clear()
        X, y = planted(40, 500, 2, markers=0, seed=seed)
        y[:12] = 0
        model = ws.SparseLDACV(alphas=10).fit(X, y)
        said = sum("no feature" in str(warning.message).lower() for warning in recwarn)
        assert said == len(recwarn) == (not model.get_support().any())
        if said:
            assert_allclose(model.predict_proba(X[:1])[0], np.bincount(y) / len(y))
        empty += said
    assert empty >= 2


@pytest.mark.filterwarnings("ignore:no feature was selected")
def test_a_fold_learns_nothing_from_its_held_out_rows():
    X, y = planted(80, 300, shift=1.5)
    X[::5, :20] = np.nan
    split = [(np.arange(60), np.arange(60, 80))]
    other = X.copy()
    other[60:, 100:] += 50 * y[60:, None]  # These would fill the screen, if it saw them.
    first, second = (ws.SparseLDACV(cv=split, screen=20, alphas=10).fit(data, y) for data in (X, other))
    for ridge in np.unique(first.cv_results_["ridge"]):  # the losses decide only where a path ends
        a, b = (m.cv_results_["n_features"][m.cv_results_["ridge"] == ridge] for m in (first, second))
        assert min(len(a), len(b)) >= 3
        assert_array_equal(a[: len(b)], b[: len(a)])


def test_groups_on_both_sides_of_a_split_are_refused():
    X, y = planted()
    with pytest.raises(ValueError, match="group"):
        ws.SparseLDACV(cv=[(np.arange(40), np.arange(40, 60))]).fit(X, y, groups=np.arange(60) % 10)
