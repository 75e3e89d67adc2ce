"""Every reported duality gap is true, on easy problems and on those that stall solvers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning

import widesift as ws
from oracles import Objective, assert_certified
from problems import planted, real

# How far down each path goes: the large sets stop early to keep the suite quick.
REAL_SETS = {
    "srbct": 0.01,
    "prostate": 0.01,
    "all_leukemia": 0.01,
    "tissue": 0.01,
    "mixology_demo": 0.01,
    "coffee_ftir": 0.01,
    "gastric_nmr": 0.01,
    "penicillium": 0.01,
    "arrhythmia": 0.01,
    "orl_faces": 0.2,
    "hapmap3": 0.3,
}


@pytest.mark.parametrize(("name", "eps"), REAL_SETS.items())
def test_real_sets(shared, name, eps):
    X, y = real(shared, name)
    X = np.asarray(X)
    assert_certified(ws.scoring_path(X, y, alphas=15, eps=eps), X, y)


@pytest.mark.parametrize("name", ["pbmc_facs", "newsgroups20"])
def test_real_sparse_sets(shared, name):
    X, y = real(shared, name)
    rows = np.random.default_rng(0).choice(len(y), 400, replace=False)
    X, y = X[rows], y[rows]
    X = X[:, np.unique(X.indices)]
    assert_certified(ws.scoring_path(X, y, alphas=6, eps=0.4), X, y)


@pytest.mark.parametrize("seed", range(48))
def test_random_problems(seed):
    rng = np.random.default_rng(seed)
    n, p = [(30, 400), (80, 150), (200, 25), (45, 45)][seed % 4]
    X, y = planted(n, p, int(rng.integers(2, 8)), shift=rng.uniform(0, 3), seed=seed)
    X += rng.choice([0, 1, 5]) * rng.normal(size=(n, 2)) @ rng.normal(size=(2, p))
    X = X * rng.lognormal(0, 1, p) + rng.normal(0, 5, p)
    weights = rng.uniform(0.3, 3, p)
    weights[rng.choice(p, rng.choice([0, 3]), replace=False)] = 0
    options = {
        "ridge": rng.choice([0, 0, 0.1, 10]),
        "penalty_weights": weights if rng.random() < 0.5 else None,
        "standardize": bool(rng.random() < 0.5),
    }
    tol = rng.choice([1e-6, 1e-9])
    path = ws.scoring_path(X, y, alphas=12, tol=tol, **options)
    assert_allclose(path.alphas, Objective(X, y, **options).alpha_max * np.geomspace(1, 0.01, 12), rtol=1e-9)
    assert_certified(path, X, y, tol, **options)


@pytest.mark.parametrize("fraction", [1e-2, 1e-3])
def test_small_alpha_with_no_path_before_it(shared, fraction):
    X, y = real(shared, "coffee_ftir")
    assert_certified(ws.scoring_path(X, y, alphas=[fraction * Objective(X, y).alpha_max]), X, y)


@pytest.mark.parametrize(("shape", "alpha"), [((40, 500), 1e-4), ((400, 15), 1e-9)])
def test_tiny_alpha(shape, alpha):
    X, y = planted(*shape)
    assert_certified(ws.scoring_path(X, y, alphas=[alpha]), X, y)


@pytest.mark.parametrize("ridge", [0.0, 1.0])
def test_alpha_max_is_where_the_first_feature_enters(ridge):
    X, y = planted()
    alphas = Objective(X, y).alpha_max * np.array([1e6, 1.001, 0.999])
    path = ws.scoring_path(X, y, alphas=alphas, ridge=ridge, tol=1e-10)
    assert [path.coef(i).any() for i in range(3)] == [False, False, True]
    assert_certified(path, X, y, 1e-10, ridge=ridge)


@pytest.mark.parametrize("shape", [(40, 100), (200, 30)])
@pytest.mark.parametrize("noise", [0, 1e-12, 1e-8, 1e-5, 1e-3])
def test_near_duplicate_columns(shape, noise):
    X, y = planted(*shape)
    copies = np.tile(X[:, :8], 3)
    X = np.hstack([X, copies + noise * np.random.default_rng(1).normal(size=copies.shape)])
    assert_certified(ws.scoring_path(X, y, alphas=15), X, y)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_collinear_columns(n_classes):
    X, y = planted(80, 6, n_classes)
    X = np.hstack([X, X @ np.random.default_rng(1).integers(-2, 3, (6, 60))])
    assert_certified(ws.scoring_path(X, y, alphas=15, eps=1e-3), X, y)


def test_unscaled_columns_twelve_orders_apart():
    X, y = planted(60, 90)
    X *= np.random.default_rng(1).permutation(np.geomspace(1e-6, 1e6, 90))
    assert_certified(ws.scoring_path(X, y, alphas=15, eps=1e-4, standardize=False), X, y, standardize=False)


@pytest.mark.parametrize(
    ("n", "p", "n_classes"), [(30, 1, 3), (60, 2, 6), (5, 40, 4), (3, 9, 2), (600, 30, 200)]
)
def test_extreme_shapes(n, p, n_classes):
    X, y = planted(n, p, n_classes)
    path = ws.scoring_path(X, y, alphas=8)
    assert path.coef(7).shape == (p, n_classes - 1)
    assert_certified(path, X, y)


def test_duplicate_rows():
    X, y = planted(15, 100)
    X, y = np.tile(X, (4, 1)), np.tile(y, 4)
    y[0] = (y[0] + 1) % 3  # The same row may even carry two labels.
    assert_certified(ws.scoring_path(X, y, alphas=15), X, y)


def test_gap_above_tol_is_never_silent():
    X, y = planted()
    with pytest.warns(ConvergenceWarning):
        path = ws.scoring_path(X, y, alphas=10, eps=0.1, tol=1e-30)
    assert 1e-30 < path.gaps.max() < 1e-8
