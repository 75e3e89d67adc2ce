"""Long columns are counted through bit planes, without a sort."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import widesift as ws
from oracles import contingency_test
from widesift.matrix import Rows, as_table
from widesift.screening.fold_classes import FoldClasses
from widesift.screening.kernels.quantile_search import search_quantiles
from widesift.screening.statistics import associate


def awkward_columns(n, rng):
    z, u, row = rng.normal(size=n), rng.random(n), np.arange(n)
    rank, limits = rng.permutation(n), np.finfo(np.float32)
    columns = [
        z,
        np.sort(z),
        np.exp(9 * z),
        z / rng.normal(size=n),
        z + 1e4 * (u < 0.5),
        z + 9 * (row % 64),
        z.round(1),
        z.round(3),
        np.floor(np.exp(z)),
        np.maximum(z, 1),
        np.minimum(z, -2),
        np.where(u < 0.4, np.copysign(0, z), z),
        np.where(u < 0.3, np.nan, z),
        np.where(row < 3, z, np.nan),
        np.where(row < 70, z.round(), np.nan),
        np.full(n, np.nan),
        np.full(n, 7.0),
        1 + limits.eps * rng.integers(0, 9, n),
        limits.smallest_subnormal * rng.integers(-9, 9, n),
        rng.choice([limits.min, -1, 0, 1, 2, limits.max], n),
        *(np.where(rank < count, rank + 1, 0) for count in (1, 3, 4)),  # about as many values as slices
        *(np.clip(rank, 0, n // 4) + np.maximum(rank - n // 2 + extra, 0) for extra in (0, 1, 2)),
    ]
    return np.column_stack(columns).astype(np.float32)


def folds_of(n, rng):
    part = rng.permutation(n) % 3
    return [
        Rows.everything(n),
        *(Rows(1.0 * (part != f)) for f in (0, 1)),
        Rows(1.0 * (np.arange(n) < 0.7 * n)),
    ]


def assert_matches_scipy(found, X, y, folds, n_slices):
    for rows, association in zip(folds, found, strict=True):
        own = np.repeat(np.arange(len(y)), rows.weights.astype(int))
        slices = np.broadcast_to(n_slices, X.shape[1])
        tests = [contingency_test(x, y[own], J) for x, J in zip(X[own].T.astype(float), slices, strict=True)]
        scores, n_levels, _ = np.transpose(tests)
        assert_allclose(association.adjusted, scores, rtol=1e-9, atol=1e-12)
        assert_array_equal(association.n_levels, n_levels)


@pytest.mark.parametrize(("n", "n_slices"), [(2048, 2), (3000, 4), (4999, 4), (6007, "mixed"), (14_500, 16)])
def test_any_distribution_in_any_fold_and_layout(n, n_slices):
    rng = np.random.default_rng(n)
    X, y, folds = awkward_columns(n, rng), rng.integers(0, 3, n), folds_of(n, rng)
    slices = rng.integers(2, 8, X.shape[1]) if n_slices == "mixed" else np.full(X.shape[1], n_slices)
    assert list(search_quantiles(X, FoldClasses(folds, y), slices))
    found = associate(as_table(X), y, folds, slices)
    assert_matches_scipy(found, X, y, folds, slices)
    wide = X.astype(float)
    backwards = X[::-1].copy()[::-1], X[:, ::-1].copy()[:, ::-1]
    for stored in (np.asfortranarray(X), wide, np.asfortranarray(wide), *backwards, X.astype(">f4")):
        for association, other in zip(found, associate(as_table(stored), y, folds, slices), strict=True):
            assert_array_equal(other.chi_square, association.chi_square)


@pytest.mark.parametrize("knots", ["two knots a slice", "eight knots a slice"])
def test_running_short_of_knots_changes_nothing(shrink, knots):
    rng = np.random.default_rng(0)
    X, y, folds = awkward_columns(3000, rng), rng.integers(0, 3, 3000), folds_of(3000, rng)
    shrink(knots)
    assert_matches_scipy(associate(as_table(X), y, folds), X, y, folds, 4)


@pytest.mark.parametrize("value", [np.inf, -np.inf])
def test_infinity_is_refused(value):
    X = np.random.default_rng(0).normal(size=(2000, 3)).astype(np.float32)
    X[5, 2], X[-1, 2] = np.nan, value
    with pytest.raises(ValueError, match="infinit"):
        ws.FeatureScreen().fit(X, np.arange(2000) % 2)


@pytest.mark.parametrize("n", [1280, 1331])
@pytest.mark.parametrize("dtype", [np.int8, np.float32])
@pytest.mark.parametrize("stray", [False, True])
def test_codes_stored_by_columns(n, dtype, stray):
    rng = np.random.default_rng(0)
    X, y = np.asfortranarray(rng.integers(-1, 3, (n, 7)), dtype), rng.integers(0, 2, n)
    if dtype == np.float32:
        X[X < 0] = np.nan
    if stray:
        X[-4, -1] = 9
    for folds in ([Rows.everything(n)], [Rows(np.arange(n) % 3 * (np.arange(n) < n - 2) * 1.0)]):
        assert_matches_scipy(associate(as_table(X), y, folds), X, y, folds, 4)
