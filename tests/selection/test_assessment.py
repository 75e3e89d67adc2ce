"""The outer cross-validation is honest."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.stats import binomtest, special_ortho_group
from sklearn import metrics
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import (
    GridSearchCV,
    RepeatedStratifiedKFold,
    StratifiedKFold,
    cross_val_predict,
)
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import widesift as ws
from problems import counts, mixed_frame, planted
from widesift.selection.assessment import plan
from widesift.selection.common_axes import align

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
    assert ws.assess(estimator, X, y, "none").error < 0.1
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


def test_measures_are_means_over_the_repeats():
    X, y = planted(shift=1.0)
    result = ws.assess(ws.SparseLDA(alpha=0.3), X, y)
    assert (result.n_repeats, result.n_folds, result.hold_out, len(result.n_selected)) == (3, 5, False, 15)
    figures, confusions = [], []
    for _, run in result.predictions.groupby("repeat"):
        assert_array_equal(run[["row", "label"]].T, [np.arange(60), y])
        assert_array_equal(np.bincount(run.fold), [12] * 5)
        p = run[["p_0", "p_1", "p_2"]].to_numpy()
        auc = metrics.roc_auc_score(y, p, multi_class="ovr")
        figures.append([np.mean(run.predicted != y), metrics.log_loss(y, p), auc])
        confusions.append(metrics.confusion_matrix(y, run.predicted))
    assert_allclose([result.error, result.log_loss, result.auc], np.mean(figures, axis=0))
    assert_allclose(result.confusion, np.mean(confusions, axis=0))
    assert "5-fold cross-validation, repeated 3 times" in repr(result)


def test_the_interval_counts_a_third_and_a_half_of_the_samples():
    X, y = planted(60, 10, 2, shift=20)
    y[:6] = 1 - y[:6]
    result = ws.assess(ws.SparseLDA(alpha=0.3), X, y)
    low, high = (binomtest(n // 10, n).proportion_ci(method="wilson") for n in (20, 30))
    assert_allclose([result.error, *result.error_interval], [0.1, low.low, high.high], atol=1e-7)


def test_repeats_add_no_certainty():
    result = ws.assess(ws.SparseLDA(alpha=0.3), *planted(30, 20, shift=20))
    assert_allclose(result.error_interval, binomtest(0, 15).proportion_ci(method="wilson"), atol=1e-7)


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ((60, 20_000), (3, False)),
        ((957, 14_389), (1, False)),
        ((3_774, 16_791), (1, False)),
        ((200, 10**7), (1, False)),
        ((20_000, 10**6), (1, True)),
        ((10**6, 20_000), (1, True)),
    ],
)
def test_the_shape_sets_the_plan(shape, expected):
    assert plan(*shape, 5, "auto") == expected
    assert plan(*shape, 5, 2) == (2, False)


def test_hold_out_is_stratified_and_grouped():
    X, y = planted(50_000, 3, 2)
    groups = np.arange(50_000).repeat(2)
    result = ws.assess(ws.SparseLDA(), X[groups], y[groups], groups)
    assert (result.hold_out, result.n_folds, result.n_repeats) == (True, 1, 1)
    assert_allclose(result.class_counts, 10_000, rtol=0.02)
    assert len(np.unique(groups[result.predictions.row])) == result.n_samples / 2


def test_the_repeats_of_a_splitter_are_found():
    cv = RepeatedStratifiedKFold(n_splits=3, n_repeats=2, random_state=0)
    result = ws.assess(ws.SparseLDA(), *planted(30, 10), cv=cv)
    assert (result.n_samples, result.n_folds, result.n_repeats) == (30, 3, 2)


def test_threads_change_nothing_and_progress_counts_up():
    X, y = planted(40, 30, shift=0.8)
    calls = []
    options = {"cv": 3, "repeats": 2, "permutations": 3, "progress": lambda *call: calls.append(call)}
    one, two = (ws.assess(ws.SparseLDACV(cv=2, alphas=4), X, y, n_jobs=jobs, **options) for jobs in (1, 3))
    assert one.predictions.equals(two.predictions)
    assert_array_equal(one.variates, two.variates)
    assert one.p_value == two.p_value
    assert calls == [(done, 15) for done in range(1, 16)] * 2


@pytest.mark.parametrize("inner", [2, StratifiedKFold(2)])
def test_each_fold_chooses_its_own_normalisation(inner):
    X, y = counts()
    splits, estimator = (
        list(StratifiedKFold(3).split(X, y)),
        ws.SparseLDACV(inner, alphas=4, normalize="auto"),
    )
    found = ws.assess(estimator, X, y, cv=splits).predictions.filter(like="p_")
    assert_allclose(found, cross_val_predict(estimator, X, y, cv=splits, method="predict_proba"), atol=1e-3)


@pytest.mark.parametrize("storage", [np.asarray, sparse.coo_array])
def test_a_foreign_pipeline(storage):
    X, y = planted(shift=1.5)
    splits = list(StratifiedKFold(4).split(X, y))
    pipeline = make_pipeline(StandardScaler(with_mean=False), SelectKBest(k=8), LogisticRegression())
    result = ws.assess(pipeline, storage(X), y, cv=splits)
    expected = cross_val_predict(pipeline, X, y, cv=splits, method="predict_proba")
    assert_allclose(result.predictions.filter(like="p_"), expected, atol=1e-6)
    supports = [SelectKBest(k=8).fit(X[train], y[train]).get_support() for train, _ in splits]
    assert_array_equal(result.selection_frequency, np.mean(supports, axis=0))
    assert result.variates is None


def test_no_probabilities_and_no_selection():
    result = ws.assess(make_pipeline(PCA(5), RidgeClassifier()), *planted(60, 10), repeats=1)
    assert result.error < 0.2
    assert np.isnan([result.log_loss, result.auc]).all()
    assert result.selection_frequency is None


def test_groups_reach_the_steps_of_a_pipeline():
    X, y = planted(24, 60, 2, shift=0.7)
    groups, estimator = np.arange(24).repeat(3), ws.SparseLDACV(cv=2, alphas=4)
    direct, wrapped = (
        ws.assess(model, X[groups], y[groups], groups, cv=3, repeats=1).predictions.p_0
        for model in (estimator, make_pipeline("passthrough", estimator))
    )
    assert_allclose(direct, wrapped, atol=1e-3)


def test_groups_reach_a_search():
    X, y = planted(20, 3, 2)
    groups, shared = np.arange(20).repeat(3), []

    def scoring(model, held_out, _):
        shared.append(model.kneighbors(held_out)[0].min() < 1e-6)
        return 0.0

    search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1]}, scoring=scoring, cv=2)
    ws.assess(search, X[groups], y[groups], groups, cv=2, repeats=1)
    assert shared == [False] * 4


@pytest.mark.parametrize("wrap", [lambda model: model, make_pipeline])
def test_an_inner_list_of_splits_names_rows_of_the_whole(wrap):
    X, y = planted(shift=1.2)
    train, test, side = np.arange(15, 60), np.arange(15), np.arange(60) % 2

    def model(sides):
        return ws.SparseLDACV([(np.flatnonzero(sides != k), np.flatnonzero(sides == k)) for k in (0, 1)])

    found = ws.assess(wrap(model(side)), X, y, cv=[(train, test)]).predictions.filter(like="p_")
    assert_allclose(found, model(side[train]).fit(X[train], y[train]).predict_proba(X[test]), atol=1e-3)


@pytest.mark.parametrize("estimator", [ws.SparseLDACV(cv=2, alphas=4), LogisticRegression(max_iter=1000)])
@pytest.mark.parametrize("sizes", [(12, 12, 2, 1), (12, 1)])
def test_tiny_classes_survive(estimator, sizes):
    y = np.arange(len(sizes)).repeat(sizes)
    X = np.random.default_rng(0).normal(size=(len(y), 6)) + 6 * np.eye(6)[y]
    result = ws.assess(estimator, X, y, repeats=1, permutations=2)
    assert_array_equal(result.class_counts, sizes)
    assert result.sensitivity[0] > 0.8
    assert result.sensitivity[-1] == 0
    assert np.isfinite([result.log_loss, result.auc]).all()
    assert result.variates is None or np.isfinite(result.variates).all()


def test_held_out_variates_lie_at_their_centroids():
    X, y = planted(120, 30, 4, markers=8, shift=5)
    result = ws.assess(ws.SparseLDA(alpha=0.3), X, y)
    nearest = np.linalg.norm(result.variates[:, None] - result.centroids, axis=2).argmin(axis=1)
    assert_array_equal(nearest, result.predictions.label)


def test_alignment_undoes_a_turn_and_leaves_an_empty_model_at_the_origin():
    rng = np.random.default_rng(0)
    points, centroids = rng.normal(size=(7, 3)), rng.normal(size=(4, 3))
    turn = 50 * special_ortho_group.rvs(3, random_state=0)
    moved, mean = align([points @ turn, points, 0 * points], [centroids @ turn, centroids, 0 * centroids])
    assert_allclose(moved, np.concatenate([points, points, 0 * points]), atol=1e-9)
    assert_allclose(mean, centroids)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"repeats": 0}, "repeats must be"),
        ({"permutations": -1}, "permutations must be"),
        ({"cv": StratifiedKFold(), "repeats": 2}, "repeat itself"),
        ({"cv": [(np.arange(20), np.arange(20, 30))], "permutations": 9}, "fixed list"),
        ({"cv": [(np.arange(20), np.arange(15, 30))]}, "sample on both sides"),
        ({"groups": np.zeros(30)}, "one group"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        ws.assess(ws.SparseLDA(), *planted(30, 10), **options)
