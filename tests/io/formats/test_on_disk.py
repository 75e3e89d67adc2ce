"""Files that stay on disk give what they give in memory."""

import tracemalloc
from types import SimpleNamespace

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
import zarr
from scipy import sparse

import widesift as ws
from large_files import KINDS, counts, write, write_anndata
from widesift._runtime.memory import parse_size
from widesift._runtime.progress import reporting
from widesift.matrix import Table

TINY = "20KB"


def dense(X):
    return X.toarray() if sparse.issparse(X) else np.asarray(X, dtype=float)


@pytest.mark.parametrize("kind", KINDS)
def test_subsets_are_those_of_the_values_written(tmp_path, kind):
    X, sheet = counts(0)
    path, options = write(kind, tmp_path, X, sheet)
    whole = ws.read(path, **options, memory=TINY)
    assert isinstance(whole.X, Table)
    assert not isinstance(ws.read(path, **options).X, Table)
    np.testing.assert_array_equal(whole.X, X)
    part = ws.read(path, **options, memory=TINY, where="site=b", drop=["x3", "x1*"])
    columns = [j for j in range(X.shape[1]) if j != 3 and not str(j).startswith("1")]
    assert part.feature_names == [f"x{j}" for j in columns]
    np.testing.assert_array_equal(part.X, X[sheet["site"] == "b"][:, columns])
    assert part.y.tolist() == sheet["label"][sheet["site"] == "b"].tolist()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("normalize", ["none", "library"])
def test_fit_and_predict_give_the_result_in_memory(tmp_path, kind, normalize):
    X, sheet = counts(0)
    X[5, [0, 200]] = np.nan
    path, options = write(kind, tmp_path, X, sheet)
    held, on_disk = (ws.read(path, **options, where="site!=c", memory=m) for m in (None, TINY))
    first, second = (ws.SparseLDA(alpha=0.3, normalize=normalize).fit(d.table, d.y) for d in (held, on_disk))
    assert first.get_support().any()
    np.testing.assert_allclose(second.coef_, first.coef_, rtol=1e-4, atol=1e-6)
    held, on_disk = (ws.read(path, **options, model=first, where="site!=a", memory=m) for m in (None, TINY))
    np.testing.assert_allclose(first.transform(on_disk.table), first.transform(held.table), atol=1e-5)
    assert np.count_nonzero(np.nan_to_num(dense(on_disk.X)).any(axis=0)) < 220


def test_prediction_matches_shuffled_and_absent_genes(tmp_path):
    X, sheet = counts(0)
    data = ws.read(write_anndata(tmp_path / "a.h5ad", sparse.csr_array(X), sheet), target="label")
    model = ws.SparseLDA(alpha=0.3, normalize="library").fit(data.table, data.y)
    lost = model.get_support(indices=True)[0]
    order = np.random.default_rng(0).permutation(np.delete(np.arange(X.shape[1]), lost))
    path = write_anndata(tmp_path / "b.h5ad", sparse.csc_array(X[:, order]), sheet, order)
    held, on_disk = (ws.read(path, model=model, impute_missing=True, memory=m) for m in (None, TINY))
    np.testing.assert_allclose(model.transform(on_disk.table), model.transform(held.table), atol=1e-5)

    X[7] = np.inf
    with pytest.raises(ValueError, match="sample 's7': a value is infinite"):
        ws.read(write_anndata(tmp_path / "c.h5ad", sparse.csr_array(X), sheet), model=model, memory=TINY)


def test_categories_covariates_and_samples_in_columns(tmp_path):
    X, sheet = counts(1)
    path, options = write("npy", tmp_path, X.T, sheet)
    options |= {"categorical": "x2", "covariates": "site"}
    held, on_disk = (ws.read(path, **options, memory=m).table for m in (None, TINY))
    assert on_disk.levels == held.levels != {}
    np.testing.assert_array_equal(on_disk, held)


@pytest.mark.parametrize("name", ["a.h5ad", "a.zarr"])
def test_raw_and_layers(tmp_path, name):
    X, sheet = counts(0)
    extra = {"layers": {"twice": sparse.csc_array(2 * X)}, "raw": anndata.AnnData(sparse.csr_matrix(X))}
    path = write_anndata(tmp_path / name, X - 1, sheet, **extra)
    assert "looks scaled" in ws.read(path, memory=TINY).notes[0]
    np.testing.assert_array_equal(ws.read(path, layer="raw", memory=TINY).X, X)
    np.testing.assert_array_equal(ws.read(tmp_path, layer="twice", memory=TINY).X, 2 * X)


@pytest.mark.parametrize("kind", ["npy", "h5ad-dense"])
def test_the_matrix_is_never_held(tmp_path, kind):
    X, sheet = counts(0, n=3000, p=9000)
    path, options = write(kind, tmp_path, X, sheet)

    def work():
        data = ws.read(path, **options, where="site!=c", drop="x7", memory="10MB")
        ws.FeatureScreen(n_jobs=1).fit(data.table, data.y)
        ws.read(path, **options, model=model, where="site!=c", memory="10MB")

    model = ws.SparseLDA(alpha=0.5).fit(X[:200], sheet["label"][:200])
    if kind != "npy":
        model.feature_names_in_ = np.array([f"x{j}" for j in range(9000)], dtype=object)
    work()  # compiles
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 3


def test_damaged_sparse_parts_are_named(tmp_path):
    X, sheet = counts(0)
    path = write_anndata(tmp_path / "a.h5ad", sparse.csr_array(X), sheet)
    with h5py.File(path, "r+") as file:
        file["X/indices"][-1] = 10**6
    with pytest.raises(ValueError, match=r"a\.h5ad is damaged"):
        ws.read(path, memory=TINY)
    with h5py.File(path, "r+") as file:
        file["X/indptr"][3] = 0
    with pytest.raises(ValueError, match="do not fit together"):
        ws.read(path, memory=TINY)


@pytest.mark.parametrize("memory", [None, TINY])
@pytest.mark.parametrize("part", ["data", "indices"])
def test_a_lost_zarr_chunk_is_not_read_as_zeros(tmp_path, part, memory):
    X, sheet = counts(0)
    path = write_anndata(tmp_path / "a.zarr", sparse.csr_array(X), sheet)
    files = (path / "X" / part).rglob("[0-9]*")
    max(file for file in files if file.is_file()).unlink()
    with pytest.raises(ValueError, match=f"chunks of its matrix's {part} are missing"):
        ws.read(path, memory=memory)


def test_a_zarr_array_must_be_a_matrix(tmp_path):
    zarr.save_array(tmp_path / "a.zarr", np.ones((2, 3, 4)))
    with pytest.raises(ValueError, match="two-dimensional"):
        ws.read(tmp_path / "a.zarr")


def test_many_distinct_numbers_in_obs_stay_numbers(tmp_path, shrink):
    shrink("ten distinct numbers as text")
    X, sheet = counts(0)
    sheet["depth"] = np.arange(len(X)) + 0.5
    path = write_anndata(tmp_path / "a.h5ad", X, sheet)
    data = ws.read(path, target="label", where="depth<20", covariates="depth")
    pd.testing.assert_series_equal(data.annotations["depth"], data.X["depth"])
    assert data.X["depth"].tolist() == sheet["depth"][:20].tolist()


def test_sizes():
    assert [parse_size(size) for size in ("2GB", "1.5 gib", "500M", 1000)] == [2e9, 1.5 * 2**30, 5e8, 1000]
    for size in ("2", "lots", "0GB", -1):
        with pytest.raises(ValueError, match="not an amount of memory"):
            parse_size(size)


def test_a_copy_that_cannot_fit_the_disk_is_not_begun(tmp_path):
    zarr.open_array(tmp_path / "a.zarr", mode="w", shape=(5000, 5000), chunks=(500, 500), dtype="f8")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=10**8))
        with pytest.raises(ValueError, match=r"needs 200 MB where .* has 100 MB free; set TMPDIR"):
            ws.read(tmp_path / "a.zarr", memory="100MB")


@pytest.mark.parametrize("kind", ["h5ad-csc", "zarr-array"])
def test_a_file_stored_by_columns_is_screened_in_one_pass(tmp_path, kind):
    X, sheet = counts(0)
    path, options = write(kind, tmp_path, X, sheet)
    options |= {"memory": "200KB", "one_pass": True}
    passes = []
    with reporting(lambda done, total: done or passes.append(total)):
        data = ws.read(path, **options, drop="x0")
        screen = ws.FeatureScreen().fit(data.table, data.y)
    assert len(passes) == 1 < passes[0]
    np.testing.assert_allclose(screen.scores_, ws.FeatureScreen().fit(X[:, 1:], data.y).scores_)
    np.testing.assert_array_equal(data.X, X[:, 1:])

    X[4, 250] = np.inf
    data = ws.read(write(kind, tmp_path, X, sheet)[0], **options)
    with pytest.raises(ValueError, match="infinity, first at row 4, column 'x250'"):
        ws.FeatureScreen().fit(data.table, data.y)
