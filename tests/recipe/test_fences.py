import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import widesift as ws

Y = np.arange(100) % 2


def one_marker(seed=0):
    X = np.random.default_rng(seed).normal(8, 1, (100, 120)).round(2)
    X[:, 0] += 6 * Y
    return X


def test_one_bad_cell_gives_the_clean_model_and_is_named(store_reals):
    X = one_marker()
    X[2, 0] *= 100
    model = ws.SparseLDACV().fit(store_reals(X), Y)
    assert_array_equal(model.get_support(indices=True), [0])
    assert model.score(one_marker(1), Y) >= 0.99
    assert model.outliers_.to_numpy().tolist() == [[2, "x0"]]


def test_a_fit_equals_one_on_the_capped_values():
    X = one_marker()
    X[2, 0], capped = -500, X.copy()
    capped[2, 0] = np.delete(X[:, 0], 2).min()
    model = ws.SparseLDACV().fit(X, Y)
    expected = ws.SparseLDA(model.alpha_, ridge=model.ridge_).fit(capped, Y)
    assert_allclose(model.decision_function(X), expected.decision_function(capped), atol=1e-4)


def test_fences_are_saved_and_cap_new_values_but_not_their_novelty(tmp_path):
    ws.save(ws.SparseLDACV().fit(one_marker(), Y), tmp_path / "m.npz")
    model, new = ws.load(tmp_path / "m.npz"), one_marker(1)[[0] * 2]
    new[:, 0] = 100, 1000
    first, second = model.decision_function(new, check=False)
    assert first == second
    assert model.novelty(new)[1] > 10 * model.novelty(new)[0] > 10


def test_a_marker_of_a_small_class_is_not_an_outlier():
    X, y = one_marker(), (np.arange(100) < 6).astype(int)
    X[:, 1] += 200 * y
    model = ws.SparseLDACV().fit(X, y)
    assert model.outliers_.empty
    assert model.model_.mean[model.get_support(indices=True) == 1] == pytest.approx(X[:, 1].mean())


def test_a_sample_unlike_the_others_is_named():
    X = one_marker()
    X[7] = np.random.default_rng(1).normal(8, 8, 120)
    assert ws.SparseLDACV().fit(X, Y).outliers_.to_numpy().tolist() == [[7, None]]
    assert ws.SparseLDACV().fit(one_marker(), Y).outliers_.empty


def test_rows_of_no_weight_set_no_fence():
    X, weights = one_marker(), (np.arange(100) < 80) * 1.0
    spoilt = np.where(weights[:, None] > 0, X, 1e4)
    first, second = (ws.SparseLDACV().fit(each, Y, sample_weight=weights).model_ for each in (X, spoilt))
    assert_array_equal(first.fences.limits, second.fences.limits)


def test_a_marker_of_a_subgroup_is_not_capped():
    X, new = np.random.default_rng(0).normal(8, 1, (2, 100, 200))
    for j in range(7):
        X[1 + 2 * j :: 14, j] += 12
        new[1 + 2 * j :: 14, j] += 12
    model = ws.SparseLDACV().fit(X, Y)
    assert model.get_support()[:7].all() and model.outliers_.empty
    assert model.score(new, Y) > 0.8
