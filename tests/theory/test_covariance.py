"""Each structured covariance against the matrix that it stands for."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg

from widesift import theory

V = np.array([1.0, 4.0, 0.25, 2.0, 1.0, 3.0])
SCALE = np.sqrt(np.outer(V, V))
LAGS = abs(np.arange(6)[:, None] - np.arange(6))
L = np.random.default_rng(0).normal(size=(6, 2))
CASES = {
    "diagonal": (theory.Diagonal(V), np.diag(V)),
    "dense": (theory.Dense(L @ L.T + np.eye(6)), L @ L.T + np.eye(6)),
    "ar": (theory.Autoregressive(6, 0.8, V), 0.8**LAGS * SCALE),
    "negative ar": (theory.Autoregressive(6, -0.5), (-0.5) ** LAGS),
    "ar of one": (theory.Autoregressive(1, 0.5, 2.0), np.array([[2.0]])),
    "equicorrelated": (theory.Equicorrelated(6, 0.3, V), np.where(LAGS, 0.3, 1) * SCALE),
    "low rank": (theory.LowRank(L, V), L @ L.T + np.diag(V)),
    "low rank on ar": (theory.LowRank(L, theory.Autoregressive(6, 0.5)), L @ L.T + 0.5**LAGS),
    "blocks": (
        theory.Blocks([theory.Autoregressive(6, 0.5), [[2, 1], [1, 2]]]),
        linalg.block_diag(0.5**LAGS, [[2, 1], [1, 2]]),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_an_operator_is_its_matrix(name):
    cov, matrix = CASES[name]
    rng = np.random.default_rng(1)
    B = rng.normal(size=(len(matrix), 3))
    assert_allclose(np.asarray(cov), matrix, atol=1e-12)
    assert_allclose(cov.variances, matrix.diagonal())
    assert_allclose(cov.solve(B), np.linalg.solve(matrix, B))
    assert_allclose(cov @ B[:, 0], matrix @ B[:, 0])
    low, high = cov.eigenvalue_bounds
    eigenvalues = np.linalg.eigvalsh(matrix)
    assert 0 < low <= eigenvalues[0] + 1e-12
    assert eigenvalues[-1] <= high + 1e-12
    white = np.linalg.solve(np.linalg.cholesky(matrix), cov.draw(40_000, rng).T)
    assert_allclose(white @ white.T / 40_000, np.eye(len(matrix)), atol=0.03)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: theory.Dense(np.ones((3, 3))), "positive definite"),
        (lambda: theory.Dense([[1, 0.5], [0, 1]]), "symmetric"),
        (lambda: theory.Dense(np.ones((2, 3))), "square"),
        (lambda: theory.Diagonal([1, 0]), "above 0"),
        (lambda: theory.Autoregressive(5, 1.0), "between -1 and 1"),
        (lambda: theory.Equicorrelated(5, -0.1), "correlation"),
        (lambda: theory.LowRank(L, np.ones(5)), "each of 6 features"),
        (lambda: theory.Blocks([]), "empty"),
        (lambda: theory.Diagonal(V) @ np.ones(3), "6 features"),
    ],
)
def test_bad_input_is_named(build, message):
    with pytest.raises(ValueError, match=message):
        build()
