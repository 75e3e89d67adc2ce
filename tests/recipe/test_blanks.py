import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import widesift as ws

Y = np.arange(90) % 3


def graded(seed=0):
    """Five markers rise with the class, so their means look like the middle one."""
    X = np.random.default_rng(seed).normal(8, 1, (90, 100))
    X[:, :5] += 1.5 * Y[:, None]
    return X


def intensities(seed=0):
    rng = np.random.default_rng(seed)
    return np.exp(np.linspace(4, 10, 100) + rng.normal(0, 0.3, (90, 100)))


@pytest.mark.parametrize("estimator", [ws.SparseLDACV(), ws.SparseLDA(0.2)])
def test_a_sample_that_lacks_too_much_gets_the_priors(estimator, store_reals):
    model, new = estimator.fit(graded()[:80], Y[:80]), graded(1)
    new[0], new[1, :4] = np.nan, np.nan
    found = model.predict_proba(store_reals(new))
    assert_allclose(found[:2], [np.bincount(Y[:80]) / 80] * 2)
    assert_allclose(found[2:], model.predict_proba(graded(1))[2:], atol=1e-5)
    assert np.isnan(model.novelty(store_reals(new))[:2]).all()


def test_a_partly_imputed_sample_is_less_certain_than_one_at_the_mean():
    model, blank, filled = ws.SparseLDACV().fit(graded(), Y), graded(1), graded(1)
    blank[:30, 0], filled[:30, 0] = np.nan, graded()[:, 0].mean()
    assert_array_equal(model.predict(blank), model.predict(filled))
    assert (model.predict_proba(blank).max(axis=1) < model.predict_proba(filled).max(axis=1))[:30].all()


def test_a_blank_column_is_refused_unless_training_often_had_it_blank():
    X, new = graded(), graded(1)[:5]
    new[:, 0] = np.nan
    model = ws.SparseLDACV().fit(X, Y)
    with pytest.raises(ValueError, match="blank in every sample: column 0"):
        model.predict(new)
    assert len(model.predict(new, check=False)) == 5
    X[::2, 0] = np.nan
    model = ws.SparseLDA(0.05).fit(X, Y)
    assert model.get_support()[0] and len(model.predict(new)) == 5


def test_a_library_allows_for_blank_cells(store_reals):
    X = np.outer(np.random.default_rng(0).uniform(1, 5, 90), np.linspace(10, 100, 100))
    model = ws.SparseLDA(normalize="library").fit(X * intensities() ** 0.01, Y)
    shares, gappy = model.model_.normalizer.shares, X.copy()
    gappy[:, 50:] = np.nan
    found = model.model_.normalizer.libraries(ws.matrix.as_table(store_reals(gappy)))
    assert_allclose(found, X[:, :50].sum(axis=1) / shares[:50].sum(), rtol=1e-5)
    with pytest.raises(ValueError, match="has 50 of the 100 features that it sums over"):
        model.predict(store_reals(gappy))


def test_blanks_in_one_class_make_no_complete_feature_a_marker():
    X, y = intensities(), Y == 0
    X[:, 50:][y[:, None] & (np.random.default_rng(1).random((90, 50)) < 0.4)] = np.nan
    selected = ws.SparseLDACV(normalize="library").fit(X, y).selected_
    assert selected["weight"][selected["level"] == "absent"].sum() > 0.9 * selected["weight"].sum()


@pytest.mark.parametrize("screen", [None, 10])
def test_absence_is_selected_as_such(store_reals, screen, tmp_path):
    X, new, y = intensities(), intensities(1), Y == 0
    X[y, 7] = new[y, 7] = np.nan
    ws.save(ws.SparseLDACV(screen=screen).fit(store_reals(X), y), tmp_path / "m.npz")
    model = ws.load(tmp_path / "m.npz")
    assert model.selected_[["feature", "level", "marks"]].to_numpy().tolist() == [["x7", "absent", True]]
    assert_array_equal(model.predict(store_reals(new)), y)
    assert model.predict(new[y]).all()  # a batch of that class alone is not refused
    assert_allclose(model.decision_function(new), np.isnan(new) @ model.absence_coef_[0] + model.intercept_)
    assert_allclose(model.predict_proba(np.full((1, 100), np.nan)), [[2 / 3, 1 / 3]])
