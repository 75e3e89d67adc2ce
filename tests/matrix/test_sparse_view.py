"""Sparse input is read in place, by every fold."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import widesift as ws
from problems import sparse_counts
from widesift.matrix import Rows, as_table
from widesift.matrix.expanded import Expanded
from widesift.matrix.sparse import Sparse


@pytest.mark.parametrize("width", [1, 40, 5000])
@pytest.mark.parametrize(
    ("wrap", "convert"),
    [(Sparse.from_scipy, sparse.csr_array), (Expanded.of, sparse.csr_array), (Expanded.of, sparse.csc_array)],
)
def test_a_view_agrees_with_numpy(width, wrap, convert):
    rng = np.random.default_rng(width)
    X, _ = sparse_counts(300, 6000, 0.3)
    X[:, 1::97] += 1e6  # a mean that dwarfs the spread
    X[rng.random(X.shape) < 1e-4] = np.nan
    order, columns = rng.permutation(6000), rng.choice(6000, width, replace=False)
    view, part = wrap(convert(X)).view(order).view(columns), X[:, order[columns]]
    rows = Rows(1.0 * (np.arange(300) % 5 > 0))
    mean = np.nanmean(part[rows.index], axis=0)
    centred = np.nan_to_num(part[rows.index] - mean)
    R, B = rng.normal(size=(3, len(rows))), rng.normal(size=(width, 2))
    R -= R.mean(axis=1, keepdims=True)

    (moments,) = view.moments([rows])
    assert_array_equal(view.values(), part)
    assert_allclose([moments.mean, moments.sd], [mean, centred.std(axis=0)], rtol=1e-9)
    assert_allclose(np.hstack(view.products(rows, moments, R, lambda out, _: out)), R @ centred, atol=1e-6)
    assert_allclose(view.times(rows, mean, B), centred @ B, atol=1e-6)
    factors, which = rng.random(300), np.arange(width) % 7 != 3
    assert_allclose(
        view.logged(factors, which).values(), np.where(which, np.log1p(factors[:, None] * part), part)
    )


@pytest.mark.parametrize("convert", [np.asarray, np.asfortranarray, sparse.csr_array])
def test_a_product_over_very_many_columns(convert):
    X, _ = sparse_counts(70, 40_000, 0.5)
    X[3, ::1000] = np.nan
    rng, rows = np.random.default_rng(0), Rows(1.0 * (np.arange(70) != 5))
    mean, B = rng.random(40_000), rng.normal(size=(40_000, 2))
    expected = np.nan_to_num(X[rows.index] - mean) @ B
    assert_allclose(as_table(convert(X)).matrix.times(rows, mean, B), expected, atol=1e-8)


def test_order_is_checked_although_scipy_remembers_it():
    X, y = sparse_counts(60, 30, 0.5)
    stored = sparse.csc_array(X)
    assert stored.has_canonical_format
    stored.indices[:2] = stored.indices[0]
    expected = ws.scoring_path(stored.toarray(), y, alphas=3)
    assert_allclose(ws.scoring_path(stored, y, alphas=3).coef(2), expected.coef(2), atol=1e-3)


def peak_of_fit(X, y, normalize=None):
    model = ws.SparseLDACV(alphas=4, eps=0.5, normalize=normalize, n_jobs=1)
    model.fit(X, y)  # Compiling allocates too.
    tracemalloc.start()
    try:
        model.fit(X, y)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(("convert", "share"), [(sparse.csc_array, 0.3), (sparse.csr_array, 0.75)])
@pytest.mark.parametrize("density", [0.23, 0.3])
def test_folds_copy_no_columns(convert, share, density):
    X, y = sparse_counts(300, 30_000, density)  # copies for the folds would take 0.2 X or more
    assert peak_of_fit(convert(X), y) < share * X.nbytes


@pytest.mark.parametrize("density", [0.23, 0.3, 0.8])
def test_copies_are_small_at_any_density(density):
    X, y = sparse_counts(200, 30_000, density)
    working = peak_of_fit(np.asfortranarray(X), y)  # which is never copied
    for convert in sparse.csr_array, sparse.csc_array:
        for normalize in None, "library":
            assert peak_of_fit(convert(X), y, normalize) < 0.6 * X.nbytes + working
