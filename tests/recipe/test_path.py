"""The options of `scoring_path`: alphas, penalty weights and twins."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import widesift as ws
from oracles import assert_certified, selected
from problems import planted


def test_default_grid():
    X, y = planted()
    path = ws.scoring_path(X, y)
    assert_allclose(path.alphas / path.alphas[0], np.geomspace(1, 0.01, 100))
    assert not path.coef(0).any()
    assert_certified(path, X, y)


def test_alphas_keep_the_order_given():
    X, y = planted()
    alphas = [0.1, 5.0, 0.02, 0.4, 0.1]
    path = ws.scoring_path(X, y, alphas=alphas)
    assert_array_equal(path.alphas, alphas)
    assert_certified(path, X, y)


@pytest.mark.parametrize("ridge", [0.0, 1.0])
def test_weight_zero_is_unpenalised(ridge):
    X, y = planted()
    weights = np.ones(X.shape[1])
    weights[[50, 60]] = 0
    path = ws.scoring_path(X, y, alphas=[10.0, 0.3, 0.05], ridge=ridge, penalty_weights=weights)
    assert_array_equal(selected(path.coef(0)), [50, 60])
    assert_certified(path, X, y, ridge=ridge, penalty_weights=weights)


def test_copy_of_an_unpenalised_column_stays_out():
    X, y = planted()
    X[:, 50] = X[:, 0]
    weights = 1.0 * (np.arange(X.shape[1]) != 50)
    path = ws.scoring_path(X, y, alphas=8, penalty_weights=weights)
    assert not path.coef(7)[0].any()
    assert_certified(path, X, y, penalty_weights=weights)


def twinned():
    X, y = planted()
    X[:, 30], X[:, 90] = X[:, 1], 5 - 3 * X[:, 1]
    return X, y


def test_first_twin_is_kept_and_the_others_are_named():
    X, y = twinned()
    path = ws.scoring_path(X, y, alphas=20)
    assert not any(path.coef(i)[[30, 90]].any() for i in range(20))
    assert_array_equal(path.twins[1], [30, 90])
    assert_certified(path, X, y)


def test_cheapest_twin_is_kept():
    X, y = twinned()
    weights = np.ones(X.shape[1])
    weights[90] = 0.8
    path = ws.scoring_path(X, y, alphas=[0.2], penalty_weights=weights)
    assert set(selected(path.coef(0))) & {1, 30, 90} == {90}
    assert_array_equal(path.twins[90], [1, 30])
    assert_certified(path, X, y, penalty_weights=weights)


def test_widest_twin_is_kept_without_scaling():
    X, y = twinned()
    path = ws.scoring_path(X, y, alphas=[0.2], standardize=False)
    assert set(selected(path.coef(0))) & {1, 30, 90} == {90}
    assert_certified(path, X, y, standardize=False)


def test_twins_share_equally_under_ridge():
    X, y = twinned()
    coef = ws.scoring_path(X, y, alphas=[0.2], ridge=1.0, tol=1e-12).coef(0)
    assert coef[1].any()
    assert_allclose([coef[30], -3 * coef[90]], [coef[1], coef[1]], atol=1e-6)


@pytest.mark.parametrize(
    "options",
    [
        {"alphas": [0.1, -0.1]},
        {"alphas": [np.nan]},
        {"alphas": 0},
        {"eps": 0.0},
        {"ridge": -1.0},
        {"tol": -1.0},
        {"penalty_weights": np.ones(3)},
        {"penalty_weights": -np.ones(200)},
        {"sample_weight": np.ones(3)},
        {"sample_weight": -np.ones(60)},
    ],
    ids=lambda options: next(iter(options)),
)
def test_bad_option_is_named(options):
    with pytest.raises(ValueError, match=next(iter(options)).removesuffix("s")):
        ws.scoring_path(*planted(), **options)
