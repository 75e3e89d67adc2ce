"""Mostly-zero columns take a shortcut that all the folds share."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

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
