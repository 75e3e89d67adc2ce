"""Sparse matrices that are full enough to be read as dense blocks."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import widesift as ws
from oracles import assert_certified
from problems import sparse_counts
from storage import contents, duplicate_entries, int64_indices, unsorted
from widesift.matrix import Rows
from widesift.matrix.expanded import Expanded, is_full
from widesift.matrix.sparse import Sparse

both_formats = pytest.mark.parametrize("convert", [sparse.csr_array, sparse.csc_matrix])


@both_formats
@pytest.mark.parametrize("seed", range(12))
def test_any_rows_and_columns_agree_with_numpy(convert, seed):
    rng = np.random.default_rng(seed)
    n, p = rng.choice([1, 63, 64, 65, 200], 2)
    X = rng.integers(1, 100, (n, p)) * (rng.random((n, p)) < rng.choice([0.05, 0.5, 1.0]))
    X[n // 2 :: 3], X[:, p // 2 :: 3], X[0, 0] = 0, 0, 1
    X = X.astype([np.float64, np.float32, np.uint8, bool][seed % 4])
    rows, columns = rng.integers(n, size=70), rng.integers(p, size=90)
    matrix = Expanded.of(convert(X))
    part = matrix.take_rows(rows).take(columns)
    assert_array_equal(matrix.values(), X, strict=True)
    assert_array_equal(part.values(slice(5, 50, 2)), X[rows][:, columns][5:50:2])
    assert part.take(columns[:0]).values().shape == (70, 0)


@both_formats
@pytest.mark.parametrize("density", [0.3, 0.8])
@pytest.mark.parametrize("room", [0, 10**9])
def test_a_copy_has_the_same_values(convert, density, room):
    X, _ = sparse_counts(100, 3000, density)
    X[5, ::7] = np.nan
    columns, factors = np.arange(2999, 0, -2), np.linspace(0.5, 2, 100)
    which, rows = columns % 3 > 0, np.arange(100)[::-1]
    matrix, part = Expanded.of(convert(X)).take(columns), X[:, columns]
    logs = np.where(which, np.log1p(factors[:, None] * part), part)
    assert_array_equal(matrix.compacted(room).values(), part)
    assert_array_equal(matrix.take_rows(rows).compacted(room).values(), part[rows])
    assert_allclose(matrix.logged(factors, which).take_rows(rows).compacted(room).values(), logs[rows])


def big_endian_indices(X, _):
    stored = sparse.csc_array(X)
    stored.indices = stored.indices.astype(">i4")
    return stored


@pytest.mark.parametrize(
    "store",
    [
        lambda X, _: sparse.csr_array(X),
        lambda X, _: sparse.csr_matrix(X.astype(np.uint8)),
        lambda X, _: sparse.csc_array(X),
        lambda X, _: sparse.csc_array(X.astype(np.int64)),
        big_endian_indices,
        int64_indices,
        unsorted("csr"),
        unsorted("csc"),
        duplicate_entries("csr"),
    ],
)
@pytest.mark.parametrize("density", [0.3, 0.8])
def test_results_are_those_of_the_dense_array(store, density):
    X, y = sparse_counts(300, 6000, density)
    stored = store(X, None)
    before = contents(stored)
    assert_certified(ws.scoring_path(stored, y, alphas=4, eps=0.3), X, y)
    assert_allclose(
        ws.FeatureScreen().fit(stored, y).scores_, ws.FeatureScreen().fit(X, y).scores_, rtol=1e-12
    )
    model, expected = (
        ws.SparseLDACV(cv=2, alphas=4, eps=0.3, normalize="library").fit(each, y) for each in (stored, X)
    )
    assert_array_equal(model.get_support(), expected.get_support())
    assert_allclose(model.transform(stored), expected.transform(X), atol=1e-3)
    for now, then in zip(contents(stored), before, strict=True):
        assert_array_equal(now, then, strict=True)


@both_formats
def test_infinity_is_located(convert):
    X, y = sparse_counts(300, 6000, 0.5)
    X[200, 17], X[31, 4000], X[2, 2] = np.inf, -np.inf, np.nan
    assert is_full(convert(X))
    for estimator in ws.SparseLDA(), ws.FeatureScreen():
        with pytest.raises(ValueError, match="row 31, column 4000"):
            estimator.fit(convert(X), y)


@pytest.mark.parametrize("density", [0.3, 0.8])
def test_the_false_discovery_cutoff_is_that_of_the_dense_array(density):
    X, y = sparse_counts(300, 6000, density)
    screen, expected = (ws.FeatureScreen(k="fdr", fdr=0.2).fit(each, y) for each in (sparse.csr_array(X), X))
    assert screen.get_support()[:3].all()
    assert_array_equal(screen.get_support(), expected.get_support())


def test_the_gram_matrix_of_full_sparse_columns():
    X, _ = sparse_counts(12_000, 100, 0.5)
    rng = np.random.default_rng(0)
    rows = Rows(rng.integers(0, 3, len(X)).astype(float))
    mean, R = X.mean(axis=0), rng.normal(size=(2, len(rows)))
    A = rows.root[:, None] * (X[rows.index] - mean)
    gram, cross = Sparse.from_scipy(sparse.csr_array(X)).gram(rows, mean, 30, R)
    assert_allclose(gram, (A.T @ A)[70:], atol=1e-6)
    assert_allclose(cross, (A.T @ R.T)[70:], atol=1e-8)
