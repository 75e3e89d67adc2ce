"""Problems large enough for descent, Gram matrices, sparse pools and compressed folds."""

import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import widesift as ws
from oracles import Objective, assert_certified
from widesift.matrix import Rows, as_table
from widesift.recipe.training import Preparation, Recipe
from widesift.scoring import path as scoring_path


def draw(n, p, n_classes, density, seed=0):
    """Correlated columns, with a near twin, an exact one, a distant mean and gaps."""
    rng = np.random.default_rng(seed)
    y = np.arange(n) % n_classes
    X = rng.normal(size=(n, p)) + rng.normal(size=(n, 3)) @ rng.normal(size=(3, p)) / 2
    X[:, :30] += rng.normal(size=(n_classes, 30))[y] / 2
    X *= rng.random((n, p)) < density
    X[:, 30], X[:, 31] = X[:, 0] * (1 + 1e-4 * rng.normal(size=n)), -2 * X[:, 1]
    X[:, 32] = 1e6 + y + rng.normal(size=n)
    X[rng.integers(n, size=20), rng.integers(2, 30, size=20)] = np.nan
    return X, y


SHAPES = {
    "wide": (120, 3000, 8, 1.0),
    "many classes": (200, 600, 20, 1.0),
    "two classes": (400, 1500, 2, 1.0),
    "tall": (2500, 500, 6, 1.0),
    "sparse": (900, 3000, 19, 0.03),
    "sparse and tall": (6000, 200, 4, 0.1),
}


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
@pytest.mark.parametrize("variant", ["plain", "ridge", "weights"])
def test_gaps_are_true(shape, variant):
    X, y = draw(*shape)
    weights = np.random.default_rng(1).uniform(0.5, 2, X.shape[1]) * (np.arange(X.shape[1]) % 97 != 5)
    options = {"plain": {}, "ridge": {"ridge": 2.0}, "weights": {"penalty_weights": weights}}[variant]
    stored = sparse.csr_array(X) if shape[3] < 1 else X
    path = ws.scoring_path(stored, y, alphas=25, eps=0.04, tol=1e-8, **options)
    assert_certified(path, X, y, tol=1e-8, **options)


@pytest.mark.parametrize("shape", [(2500, 200, 6, 1.0), (300, 60, 3, 1.0)], ids=["gram", "dense"])
@pytest.mark.parametrize("ridge", [0.0, 2.0])
def test_gaps_are_true_once_the_pool_holds_every_column(shape, ridge):
    X, y = draw(*shape)
    path = ws.scoring_path(X, y, alphas=90, eps=1e-3, ridge=ridge)
    assert len(path.rows[-1]) > 0.9 * X.shape[1]
    assert_certified(path, X, y, tol=1e-6, ridge=ridge)


def test_gaps_are_true_when_pools_fall_short(shrink):
    shrink("candidates that fall short")
    X, y = draw(*SHAPES["wide"])
    assert_certified(ws.scoring_path(X, y, alphas=50, eps=0.1), X, y, tol=1e-6)


def test_threads_change_no_digit():
    X, y = draw(1500, 2000, 5, 1.0)
    one, two = (ws.scoring_path(X, y, alphas=10, eps=0.1, n_jobs=n_jobs) for n_jobs in (1, 2))
    assert_array_equal(one.coef(9), two.coef(9))


@pytest.mark.parametrize("kind", ["shared", "imputed", "screened", "sparse", "weighted"])
def test_compressed_folds_give_the_same_losses(kind, shrink):
    X, y = draw(900, 60, 4, 0.1 if kind == "sparse" else 1.0)
    X = X if kind == "imputed" else np.nan_to_num(X)
    X = sparse.csr_array(X) if kind == "sparse" else X
    weights = np.arange(len(y)) % 3 if kind == "weighted" else None
    model = ws.SparseLDACV(screen=40 if kind == "screened" else None, covariates=[7])
    shrink("compressed folds")
    compressed = model.fit(X, y, sample_weight=weights).cv_results_
    shrink("no compressed folds")
    plain = model.fit(X, y, sample_weight=weights).cv_results_
    assert not np.array_equal(compressed["brier"], plain["brier"])
    assert_allclose(compressed["brier"], plain["brier"], atol=2e-3)
    assert_allclose(compressed["n_features"], plain["n_features"], atol=0.7)


@pytest.mark.parametrize("seed", range(8))
def test_alphas_above_a_known_pass_are_certified_by_it(seed):
    n, p, n_classes, density = [(300, 3000, 2, 1), (60, 2000, 4, 1), (400, 1500, 5, 0.15), (900, 400, 3, 1)][
        seed % 4
    ]
    (X, y), ridge = draw(n, p, n_classes, density, seed), 3.0 * (seed >= 4)
    table = as_table(sparse.csr_array(X) if density < 1 else X)
    (training,) = Preparation(table, y, [Rows.everything(n)], Recipe(np.ones(p))).trainings()
    problem, objective = training.problem, Objective(X, y, ridge=ridge)
    path = scoring_path.Path(problem, ridge, 1e-8)
    path.solve(np.array([0.6 * problem.alpha_max]))
    further = copy.copy(path)
    further.solve(np.array([0.4 * problem.alpha_max]))
    path.learn_from(further)

    for alpha in np.array([0.58, 0.5, 0.45, 0.41]) * problem.alpha_max:
        solution, coef = path.solve(np.array([alpha])), np.zeros((p, problem.q))
        coef[solution.columns] = solution.coefs[0] * problem.design.inverse_scale[solution.columns, None]
        assert objective.gap(coef, alpha) <= 1e-8
