"""Sparse columns, thin or filled, are counted as their dense ones are."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from storage import sparse_table
from widesift.matrix import Rows, as_table
from widesift.screening.statistics import associate


@pytest.mark.parametrize("seed", range(4))
def test_sparse_folds_equal_dense_folds(seed):
    rng = np.random.default_rng(seed)
    n, p = 300, 400
    X = rng.integers(1, rng.integers(2, 9, p), (n, p)) * (rng.random((n, p)) < rng.uniform(0, 0.35, p)) * 1.0
    X[rng.integers(n, size=40), rng.integers(p, size=40)] = rng.choice([np.nan, -1.0], 40)
    weights = rng.integers(0, 3, n) * 1.0 if seed % 2 else np.ones(n)
    folds = [Rows(weights * (np.arange(n) % 3 != k)) for k in range(3)]
    y, slices = rng.integers(3, size=n), rng.integers(2, 6, p)
    dense, thin = (associate(as_table(A), y, folds, slices) for A in (X, sparse.csr_array(X)))
    for expected, found in zip(dense, thin, strict=True):
        assert_array_equal(found.n_levels, expected.n_levels)
        assert_array_equal(found.chi_square, expected.chi_square)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n_folds", [1, 3])
def test_long_columns_of_counts(n_folds, dtype):
    rng = np.random.default_rng(n_folds)
    n, p = 6000, 60
    X = (rng.poisson(rng.gamma(0.6, 5, p), (n, p)) + (np.arange(p) % 7 == 0)).astype(dtype)
    X[-1, :5] = np.nan, -1, 0.5, 1e12, 300
    X[:, 5], X[1::2, 6] = 1, 0
    weights = rng.integers(0, 3, n) * 1.0
    folds = [Rows(weights * (np.arange(n) % 3 != k)) for k in range(n_folds)]
    y, slices = rng.integers(3, size=n), rng.choice([2, 3, 4, 9, n], p)
    table = sparse_table(X)
    for expected, found in zip(*(associate(t, y, folds, slices) for t in (as_table(X), table)), strict=True):
        assert_array_equal(found.n_levels, expected.n_levels)
        assert_array_equal(found.chi_square, expected.chi_square)
