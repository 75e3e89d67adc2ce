"""Sparse input is read in place, by every fold."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import widesift as ws
from oracles import assert_certified
from problems import sparse_counts
from storage import duplicate_entries
from widesift.matrix import Rows, as_table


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


def big_endian_indices(X, _):
    stored = sparse.csc_array(X)
    stored.indices = stored.indices.astype(">i4")
    return stored


@pytest.mark.parametrize(
    "store",
    [lambda X, _: sparse.csr_matrix(X.astype(np.uint8)), big_endian_indices, duplicate_entries("csr")],
)
@pytest.mark.parametrize("density", [0.3, 0.8])
def test_full_matrices_give_the_results_of_their_array(store, density):
    X, y = sparse_counts(300, 6000, density)
    stored = store(X, None)
    assert_certified(ws.scoring_path(stored, y, alphas=4, eps=0.3), X, y)
    assert_array_equal(ws.FeatureScreen().fit(stored, y).scores_, ws.FeatureScreen().fit(X, y).scores_)
    model, expected = (
        ws.SparseLDACV(cv=2, alphas=4, eps=0.3, normalize="library").fit(each, y) for each in (stored, X)
    )
    assert_array_equal(model.get_support(), expected.get_support())
    assert_allclose(model.transform(stored), expected.transform(X), atol=1e-3)
