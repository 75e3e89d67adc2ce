"""The solver against other programs: the R package MGSDA, the lasso and least squares."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Lasso, MultiTaskElasticNet

import widesift as ws
from oracles import Objective, responses, selected
from problems import planted, real


@pytest.mark.parametrize("entry", range(3))
@pytest.mark.parametrize("name", ["srbct", "prostate"])
def test_mgsda(shared, name, entry):
    reference = json.loads((shared / "reference" / f"mgsda_{name}.json").read_text())[entry]
    X, y = real(shared, name)
    train = np.arange(len(y)) % 3 != 0
    coef = ws.scoring_path(X[train], y[train], alphas=[reference["alpha"]], tol=1e-10).coef(0)
    assert_array_equal(selected(coef), reference["rows"])
    assert_allclose(coef[reference["rows"]], reference["V"], rtol=0, atol=1e-6)
    model = ws.SparseLDA(alpha=reference["alpha"]).fit(X[train], y[train])
    assert_array_equal(model.get_support(indices=True), reference["rows"])
    assert_array_equal(model.predict(X[~train]), np.unique(y)[reference["predicted"]])


@pytest.mark.parametrize("shape", [(41, 300), (151, 20)])
@pytest.mark.parametrize("alpha", [0.3, 0.05])
def test_two_classes_give_the_lasso(shape, alpha):
    X, y = planted(*shape, n_classes=2, shift=1.0)
    lasso = Lasso(alpha, tol=1e-14, max_iter=100_000).fit(X / X.std(axis=0), responses(y)[:, 0])
    coef = ws.scoring_path(X, y, alphas=[alpha], tol=1e-11).coef(0)
    assert_array_equal(selected(coef), np.flatnonzero(lasso.coef_))
    assert_allclose(coef[:, 0], lasso.coef_ / X.std(axis=0), atol=1e-6)


def test_ridge_gives_the_multi_task_elastic_net():
    X, y = planted(50, 120, 4)
    alpha, ridge = 0.15, 3.0
    net = MultiTaskElasticNet(alpha * (1 + ridge), l1_ratio=1 / (1 + ridge), tol=1e-14, max_iter=100_000)
    net.fit(X, responses(y))
    coef = ws.scoring_path(X, y, alphas=[alpha], ridge=ridge, standardize=False, tol=1e-12).coef(0)
    assert_allclose(coef, net.coef_.T, atol=1e-6)
    # The same answer vouches for the independent gap that the other tests rely on.
    objective = Objective(X, y, ridge=ridge, standardize=False)
    assert abs(objective.gap(net.coef_.T, alpha)) < 1e-10 < objective.gap(1.01 * net.coef_.T, alpha)


def test_alpha_zero_is_least_squares():
    X, y = planted(90, 12, 4)
    path = ws.scoring_path(X, y, alphas=[0.0])
    assert_allclose(path.coef(0), np.linalg.lstsq(X - X.mean(axis=0), responses(y), rcond=None)[0], atol=1e-9)
    assert path.gaps[0] <= 1e-6
