"""Sparse rows are screened as they are read, with the result of their dense columns."""

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import widesift as ws
from large_files import write_anndata
from oracles import contingency_test
from storage import duplicate_entries, unsorted
from widesift._progress import reporting
from widesift.matrix import Rows, Table, as_table
from widesift.matrix.sparse_rows import is_canonical
from widesift.matrix.streamed import for_one_screen
from widesift.screening.statistics import associate


@pytest.fixture(autouse=True)
def small_bands(monkeypatch):
    monkeypatch.setattr("widesift.matrix.streamed.BAND_VALUES", 20_000)
    monkeypatch.setattr("widesift.io.formats.stores.RUN_VALUES", 3_000)
    monkeypatch.setattr("widesift.io.formats.support.QUICK_CHECK", 1_000)


def cells(seed, n=4000, p=120):
    """Columns of every density and number of values, the first few of which a sample would misjudge."""
    rng = np.random.default_rng(seed)
    X = rng.integers(1, rng.integers(2, 40, p), (n, p)) * (rng.random((n, p)) < rng.uniform(0, 0.3, p)) * 1.0
    X[:, :5] = rng.integers(1, 99, (n, 5)) * (rng.random((n, 5)) < 0.1)
    X[np.arange(n) % (n // 16) < n // 50, 0] += 1
    X[0, 1:3], X[:, 5], X[:, 6] = (np.nan, -1), 0, rng.integers(1, 9, n)
    return X, rng.integers(3, size=n)


def count_passes(work):
    passes = []
    with reporting(lambda done, total: done or passes.append(total)):
        return work(), passes


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int8, bool])
def test_scores_are_those_of_the_plain_rule(dtype):
    X, y = cells(0)
    X = (X / 4 if np.dtype(dtype).kind == "f" else np.nan_to_num(X)).astype(dtype)
    rows = sparse.csr_array(X)
    rows.data[::50] = 0
    assert isinstance(for_one_screen(rows), Table)
    expected = [contingency_test(column, y)[0] for column in rows.toarray().astype(float).T]
    for n_jobs in (1, 2):
        assert_allclose(ws.FeatureScreen(n_jobs=n_jobs).fit(rows, y).scores_, expected, atol=1e-12)


@pytest.mark.parametrize("seed", range(4))
def test_folds_weights_and_slices(seed):
    X, y = cells(seed)
    rng, n = np.random.default_rng(seed), len(X)
    weights = [np.ones(n), rng.integers(0, 3, n) * 1.0, rng.random(n), 1.0 * (np.arange(n) > n // 2)][seed]
    folds, slices = [Rows(weights * (np.arange(n) % 3 != k)) for k in range(3)], rng.integers(2, 7, 120)
    dense, rows = (associate(as_table(A), y, folds, slices) for A in (X, for_one_screen(sparse.csr_array(X))))
    for expected, found in zip(dense, rows, strict=True):
        assert_array_equal(found.n_levels, expected.n_levels)
        assert_allclose(found.chi_square, expected.chi_square, rtol=1e-9 * (seed == 2))


def test_more_rows_in_a_band_than_a_narrow_counter_holds(monkeypatch):
    monkeypatch.setattr("widesift.matrix.streamed.BAND_VALUES", 80_000)
    rng = np.random.default_rng(0)
    X, y = rng.integers(1, 9, (100_000, 2)) * (rng.random((100_000, 2)) < [0.1, 1]), np.arange(100_000) < 99
    assert_array_equal(*(ws.FeatureScreen().fit(A, y).scores_ for A in (X, sparse.csr_array(X))))


@pytest.mark.parametrize("store", [unsorted("csr"), duplicate_entries("csr")])
def test_rows_that_may_repeat_a_column_are_not_streamed(store):
    X = store(cells(0)[0], None)
    assert for_one_screen(X) is X


@pytest.mark.parametrize(
    ("part", "at", "value"),
    [
        ("indices", 0, -1),
        ("indices", -1, 120),
        ("indptr", 2, 0),
        ("indptr", -1, 10**6),
    ],
)
def test_malformed_rows_are_noticed(part, at, value):
    X = sparse.csr_array(cells(0)[0])
    assert is_canonical(X)
    getattr(X, part)[at] = value
    assert not is_canonical(X)


def test_an_infinite_value_in_a_thin_column_is_named():
    X, y = cells(0)
    X[3001, 3] = np.inf
    with pytest.raises(ValueError, match="infinity, first at row 3001, column 3 "):
        ws.FeatureScreen().fit(sparse.csr_array(X), y)


@pytest.mark.parametrize("name", ["a.h5ad", "gzip.h5ad", "a.zarr"])
def test_files(tmp_path, name):
    X, y = cells(1)
    sheet = pd.DataFrame({"label": y.astype(str), "depth": np.arange(len(X)) % 900})
    path = write_anndata(tmp_path / name, sparse.csr_array(X), sheet)
    if name == "gzip.h5ad":
        anndata.read_h5ad(path).write_h5ad(path, compression="gzip")
    for options, rows, columns, n_passes in (
        ({}, slice(None), slice(None), 2),
        ({"where": "depth>400", "drop": ["x0", "x1", "x2"]}, sheet["depth"] > 400, slice(3, None), None),
    ):
        data = ws.read(path, target="label", memory="3MB", one_pass=True, **options)
        screen, passes = count_passes(lambda data=data: ws.FeatureScreen().fit(data.table, data.y))
        assert data.X.matrix.copy is None
        assert n_passes is None or passes.count(passes[0]) == n_passes
        assert_array_equal(screen.scores_, ws.FeatureScreen().fit(X[rows][:, columns], y[rows]).scores_)
        assert_array_equal(data.X, X[rows][:, columns])


@pytest.mark.parametrize("one_pass", [False, True])
@pytest.mark.parametrize(("part", "dtype"), [("indptr", ">i4"), ("indices", ">i8"), ("data", np.longdouble)])
def test_unusual_types_in_a_file_that_is_still_open(tmp_path, one_pass, part, dtype):
    X, y = cells(1)
    path = write_anndata(tmp_path / "a.h5ad", sparse.csr_array(X), pd.DataFrame({"label": y.astype(str)}))
    with h5py.File(path, "r+") as file:
        file["X"][part] = file["X"].pop(part)[:].astype(dtype)
        file.flush()
        data = ws.read(path, target="label", memory="3MB" if one_pass else None, one_pass=one_pass)
        scores = ws.FeatureScreen().fit(data.table, data.y).scores_
    assert_array_equal(scores, ws.FeatureScreen().fit(X, y).scores_)
