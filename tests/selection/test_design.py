"""Ways of selecting, panels, priors, covariates, restacking and novelty."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import widesift as ws
from problems import mixed_frame, planted, real


def test_best_is_denser_and_more_accurate_when_many_features_are_weak():
    (X, y), test = (planted(n, 400, markers=120, shift=0.6, seed=seed) for n, seed in ((90, 0), (2000, 1)))
    compact, best = (ws.SparseLDACV(select=select).fit(X, y) for select in ("compact", "best"))
    assert compact.get_support().sum() < best.get_support().sum()
    assert best.score(*test) > compact.score(*test)
    assert best.cv_results_["criterion"].argmin() == best.best_index_
    assert best.cv_results_["ridge"][best.best_index_] == best.ridge_ > 0


@pytest.mark.parametrize("size", [1, 4, 20])
@pytest.mark.parametrize("ridge", [0.0, 3.0])
def test_a_panel_is_the_last_solution_that_fits(size, ridge):
    X, y = planted(shift=1.0)
    model = ws.SparseLDA(max_features=size, ridge=ridge).fit(X, y)
    assert model.get_support().sum() == size
    assert_allclose(model.coef_, ws.SparseLDA(model.alpha_, ridge=ridge).fit(X, y).coef_, atol=1e-2)
    assert ws.SparseLDA(0.99 * model.alpha_, ridge=ridge).fit(X, y).get_support().sum() > size


@pytest.mark.parametrize("ridge", [0.0, 1.0])
def test_the_loser_of_a_tie_for_a_panel_stays_out_with_its_twins(ridge):
    y = np.arange(12) % 2
    X = np.tile(y[:, None], (1, 3)).astype(float)
    X[1, 0] = X[3, 1:] = 0  # the first two columns tie, and the last two are equal
    model = ws.SparseLDA(max_features=1, ridge=ridge).fit(X, y)
    assert_array_equal(model.get_support(), [True, False, False])
    assert model.gap_ <= 1e-6


@pytest.mark.parametrize("select", ["compact", "best"])
def test_a_tuned_panel(select):
    X, y = planted(90, 300, markers=30, shift=1.2)
    model = ws.SparseLDACV(max_features=8, select=select).fit(X, y)
    assert 4 <= model.get_support().sum() <= 8
    curve = model.panel_results_
    assert curve["n_features"].is_monotonic_increasing
    assert curve["error"].is_monotonic_decreasing
    assert curve["n_features"].max() <= 8


def test_a_panel_counts_features_and_not_levels_or_covariates():
    frame, y = mixed_frame()
    model = ws.SparseLDA(max_features=2, covariates=["age"]).fit(frame, y)
    assert set(model.selected_["feature"]) == {"dose", "site", "age"}
    assert len(model.selected_) >= 3


@pytest.mark.parametrize("estimator", [ws.SparseLDA, ws.SparseLDACV])
def test_a_refit_is_classical_lda_on_the_panel(estimator):
    (X, y), (new, _) = planted(shift=1.2), planted(300, shift=1.2, seed=1)
    model = estimator(max_features=6, refit=True).fit(X, y)
    panel = model.get_support()
    classical = LinearDiscriminantAnalysis().fit(X[:, panel], y)
    assert_array_equal(model.predict(new), classical.predict(new[:, panel]))


def unbalanced(n, seed):
    rng = np.random.default_rng(seed)
    y = (np.arange(n) % 10 == 0).astype(int)
    X = rng.normal(size=(n, 40))
    X[:, :3] += 0.9 * y[:, None]
    return X, y


@pytest.mark.parametrize("n", [200, 1000])
@pytest.mark.parametrize("option", [{"balanced": True}, {"priors": "uniform"}, {"priors": {0: 1, 1: 1}}])
def test_balance_finds_the_small_class(n, option):
    (X, y), (new, truth) = unbalanced(n, 0), unbalanced(5000, 1)
    plain, fair = (ws.SparseLDACV(**kwargs).fit(X, y).predict(new) for kwargs in ({}, option))
    assert fair[truth == 1].mean() > max(0.6, plain[truth == 1].mean() + 0.15)
    assert fair[truth == 0].mean() < 0.35


def test_a_covariate_is_kept_past_the_screen_and_explains_its_proxy():
    rng = np.random.default_rng(0)
    X, y = planted(120, 300, 2, markers=2)
    frame = (
        pd.DataFrame(X).add_prefix("g").assign(age=rng.normal(size=120) + 2 * y, noise=rng.normal(size=120))
    )
    frame["proxy"] = frame["age"] + 0.05 * rng.normal(size=120)
    model = ws.SparseLDACV(screen=10, covariates=["age", "noise"]).fit(frame, y)
    assert {"age", "noise", "g0", "g1"} <= set(model.selected_["feature"])
    assert "proxy" not in set(model.selected_["feature"])
    assert model.gap_ <= 1e-8


def test_restacking_mends_classes_of_unequal_spread(tmp_path):
    def draw(n, seed):
        rng = np.random.default_rng(seed)
        y = np.arange(n) % 2
        return rng.exponential(size=(n, 6)) * np.where(y[:, None], 4.0, 1.0), y

    (X, y), (new, truth) = draw(1000, 0), draw(10_000, 1)
    model = ws.SparseLDACV(normalize="none").fit(X, y)
    assert model.score(new, truth) > LinearDiscriminantAnalysis().fit(X, y).score(new, truth) + 0.015
    capped = np.minimum(new, model.model_.fences.limits[1])
    assert_allclose(model.decision_function(new), capped @ model.coef_[0] + model.intercept_, atol=1e-9)
    ws.save(model, tmp_path / "m.npz")
    assert_array_equal(ws.load(tmp_path / "m.npz").predict_proba(new), model.predict_proba(new))


def test_novelty_is_calibrated():
    (X, y), (new, _) = planted(200), planted(2000, seed=1)
    model = ws.SparseLDACV().fit(X, y)
    assert 0.005 < (model.novelty(new) > 1).mean() < 0.06
    new[:, :6] += 4
    assert (model.novelty(new) > 1).mean() > 0.95


@pytest.mark.parametrize("fold", range(3))
def test_placenta_is_far_from_the_other_tissues(shared, fold):
    X, y = real(shared, "tissue")
    unseen, test = y == "placenta", np.arange(len(y)) % 3 == fold
    panel, model = (
        ws.SparseLDACV(select=each).fit(X[~unseen & ~test], y[~unseen & ~test])
        for each in ("compact", "best")
    )
    assert (model.novelty(X[unseen]) > 1).all() and (panel.novelty(X[unseen]) > 1).mean() >= 0.5
    assert (model.novelty(X[~unseen & test]) > 1).sum() <= 4
