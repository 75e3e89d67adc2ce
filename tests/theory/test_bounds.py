"""Lemmas 1 and 2, and the deterministic bounds."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import MultiTaskLasso

import widesift as ws
from oracles import responses
from widesift.theory import Autoregressive, ClassModel


def population(K, p, correlation=0.4):
    return ClassModel.from_directions(2 * np.eye(K, p), Autoregressive(p, correlation), np.arange(K) + 3)


@pytest.mark.parametrize("K", [2, 3, 5])
def test_any_valid_scores_give_the_same_objective_and_labels(K):
    model, alpha = population(K, 120), 0.15
    (X, y), (new, _) = model.sample(90, K), model.sample(500, 0)
    centred, root = X - X.mean(axis=0), np.sqrt(np.bincount(y) / len(y))

    def objective(Y, B):
        return ((Y - centred @ B) ** 2).sum() / (2 * len(y)) + alpha * np.linalg.norm(B, axis=1).sum()

    ours = ws.scoring_path(X, y, [alpha], standardize=False, tol=1e-12).coef(0)
    labels = ws.SparseLDA(alpha, standardize=False).fit(X, y).predict(new)
    for seed in range(3):
        # Scores from the constraints alone, without Lemma 2.
        rotation = np.linalg.qr(np.random.default_rng(seed).normal(size=(K - 1, K - 1)))[0]
        Y = (linalg.null_space(root[None]) @ rotation / root[:, None])[y]
        assert_allclose(Y.T @ Y / len(y), np.eye(K - 1), atol=1e-12)
        B = MultiTaskLasso(alpha, tol=1e-12, max_iter=100_000).fit(X, Y).coef_.T
        assert objective(Y, B) == pytest.approx(
            objective(ws.optimal_scores(np.bincount(y))[y], ours), rel=1e-9
        )
        # scikit-learn divides the pooled covariance by n, and widesift by n - K.
        rule = LinearDiscriminantAnalysis(solver="lsqr").fit(X @ B, y)
        offsets = (new @ B)[:, None] - rule.means_
        distances = (offsets @ np.linalg.inv(rule.covariance_) * offsets).sum(axis=2) * (1 - K / len(y))
        assert_array_equal((np.log(rule.priors_) - distances / 2).argmax(axis=1), labels)


@pytest.mark.parametrize(("n", "p", "K"), [(400, 20, 2), (500, 30, 4), (150, 300, 3)])
def test_every_bound_holds_whenever_its_condition_does(n, p, K):
    model, fitted = population(K, p), 0
    for seed in range(10):
        X, y = model.sample(n, seed)
        for factor, conditions in [(0.9, 0), (1, 1), (2, 8), (3, 8)]:
            report = model.bounds(X, y, factor * model.noise_level(X, y))
            table = report.table
            assert table["condition"].sum() == conditions
            assert table["holds"].notna().sum() == (8 if n > p else 4)
            assert table["holds"][table["condition"]].all()
            fitted += factor == 2 and report.coef.any()
    assert fitted == 10
    assert ("no bound is known" in str(report)) == (n < p)


def test_both_sides_are_those_of_the_paper(shrink):
    shrink("small blocks in bounds")
    model, a, s = population(3, 10, correlation=0.0), 0.2, 3
    X, y = model.sample(300, 0)
    B = ws.scoring_path(X, y, [a], standardize=False).coef(0)
    report = model.bounds(X, y, a, B)
    X -= X.mean(axis=0)
    total, A = np.asarray(model.total_cov), B - model.coef
    low, high = np.linalg.eigvalsh(total)[[0, -1]]
    noise = np.linalg.norm(X.T @ (responses(y) - X @ model.coef), axis=1).max() / 300
    e, g = abs(X.T @ X / 300 - total).max(), 1 / np.linalg.eigvalsh(X.T @ X / 300)[0]
    size, fit_size, miss_size = (np.linalg.norm(M, axis=1).sum() for M in (model.coef, B, A))
    inside, risk = np.linalg.norm(X @ A) ** 2 / 300, np.trace(A.T @ total @ A)
    expected = [
        (inside, (a + noise) * size),
        (fit_size, 3 * size),
        (risk, 3 / 2 * a * size + 16 * size**2 * e),
        (np.linalg.norm(A) ** 2, 3 / (2 * low) * a * size + 16 / low * size**2 * e),
        (inside, 9 / 4 * g * s * a**2),
        (np.linalg.norm(A), 15 / 2 * g * s**0.5 * a),
        (miss_size, 6 * g * s * a),
        (risk, min(9 / 4 * g * s * a**2 + 36 * g**2 * s**2 * a**2 * e, high * 57 * g**2 * s * a**2)),
    ]
    assert_allclose(report.table[["value", "bound"]], expected)


def test_a_singular_sample_near_its_expectation_has_a_valid_constant():
    # Centring takes one dimension from orthogonal columns, and moves no entry of XᵀX/n by much.
    p = 256
    X = np.sqrt(p) * np.eye(p)
    model = ClassModel(np.outer([0, 0.05], np.eye(p)[0]))
    report = model.bounds(X, np.arange(p) % 2, 1.0)
    assert "covariance error" in report.gamma_source
    # The worst direction of the cone spreads three times its first entry over the others.
    worst = np.append(1.0, np.full(p - 1, 3 / (p - 1)))
    assert p / (((X - X.mean(axis=0)) @ worst) ** 2).sum() <= report.gamma < 1.1


def test_a_standardised_fit_is_refused():
    model = population(3, 20)
    X, y = model.sample(100, 0)
    with pytest.raises(ValueError, match="standardize=False"):
        model.bounds(X, y, 0.2, ws.scoring_path(X, y, [0.2]).coef(0))
