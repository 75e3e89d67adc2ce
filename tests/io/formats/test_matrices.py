"""NumPy files, 10x folders and h5ad."""

import gzip

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import widesift as ws

X = np.array([[0, 2, 0], [7, 0, 1]], dtype=np.uint8)
MTX = "%%MatrixMarket matrix coordinate integer general\n3 2 3\n2 1 2\n1 2 7\n3 2 1\n"


def test_npy_does_not_say_which_axis_is_which(tmp_path, read):
    np.save(tmp_path / "a.npy", X)
    data = read(tmp_path / "a.npy")
    assert_array_equal(data.values, X)
    assert (data.oriented, data.sample_names, data.default_target) == (False, None, None)


@pytest.mark.parametrize("layout", ["dense", "transposed", "csr"])
def test_npz(tmp_path, read, layout):
    csr = sparse.csr_array(X)
    parts = {key: getattr(csr, key) for key in ("data", "indices", "indptr", "shape")}
    parts = {"dense": {"X": X}, "transposed": {"X": X.T}, "csr": parts}[layout]
    np.savez(tmp_path / "a.npz", **parts, y=[1.0, np.nan], feature_names=list("abc"), groups=[b"p", b"q"])
    data = read(tmp_path / "a.npz")
    assert_array_equal(data.values.toarray() if layout == "csr" else data.values, X)
    assert {key: column.tolist() for key, column in data.samples.items()} == {
        "y": ["1", ""],
        "groups": ["p", "q"],
    }
    assert (data.feature_names, data.default_target, data.oriented) == (list("abc"), "y", True)


@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array])
def test_scipy_npz(tmp_path, read, kind):
    sparse.save_npz(tmp_path / "a.npz", kind(X))
    assert_array_equal(read(tmp_path / "a.npz").values.toarray(), X)


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"X": X, "y": np.array(["a", None])}, "pickled"),
        ({"X": X, "y": np.arange(5)}, "5 entries"),
        ({"X": X, "y": np.eye(2)}, "as a vector"),
        ({"X": X * 1j}, "real numbers"),
        ({"X": X[:0]}, "no samples"),
        ({"a": X, "b": X}, "which array"),
        ({"data": [1], "indices": [9], "indptr": [0, 1], "shape": [1, 3]}, "sparse"),
        ({"data": [1], "indices": [0], "indptr": [0, 1], "shape": [1, 10**12]}, "past the limit"),
    ],
)
def test_npz_faults(tmp_path, refused, arrays, cause):
    np.savez(tmp_path / "a.npz", **arrays)
    refused(tmp_path / "a.npz", cause)


@pytest.mark.parametrize("shape", [(10**7, 10**8), (9, 9)])
def test_npy_header_with_no_data(tmp_path, refused, shape):
    with (tmp_path / "a.npy").open("wb") as stream:
        np.lib.format.write_array_header_1_0(stream, {"descr": "<f8", "fortran_order": False, "shape": shape})
    refused(tmp_path / "a.npy", "damaged")


def tenx(folder, genes, matrix=MTX, prefix="", name="genes", end=""):
    for file, text in {"matrix.mtx": matrix, f"{name}.tsv": genes, "barcodes.tsv": "AA-1\nCC-1\n"}.items():
        (folder / f"{prefix}{file}{end}").write_bytes(gzip.compress(text.encode()) if end else text.encode())
    return folder


def test_10x_version_3_with_a_prefix(tmp_path, read):
    genes = "E1\tA\tGene Expression\nE2\tA\tGene Expression\nE3\tCD4\tAntibody Capture\n"
    data = read(tenx(tmp_path, genes, prefix="GSM1_", name="features", end=".gz"))
    assert_array_equal(data.values.toarray(), X)
    assert (data.sample_names, data.feature_names) == (["AA-1", "CC-1"], ["E1", "E2", "E3"])
    assert data.features["symbol"].tolist() == ["A", "A", "CD4"]
    assert "Antibody Capture" in ws.read(tmp_path).notes[0]


def test_10x_placeholder_ids_give_way_to_symbols(tmp_path, read):
    assert read(tenx(tmp_path, "E\tA\nE\tNA\nE\tC\n")).feature_names == ["A", "NA", "C"]


@pytest.mark.parametrize(
    "matrix", [MTX.replace("\n", "\r\n"), MTX[:-1], MTX[:-1] + " ", MTX.replace(" 7", " 0.7e1")]
)
def test_10x_spellings(tmp_path, read, matrix):
    assert_array_equal(read(tenx(tmp_path, "A\nB\nC\n", matrix)).values.toarray(), X)


@pytest.mark.parametrize(
    ("matrix", "cause"),
    [
        (MTX[:-6], "damaged"),
        (MTX[:-1] + "\0\0", "damaged"),
        (MTX[:-3], "damaged"),
        (MTX.replace("3 2 1", "9 2 1"), "damaged"),
        (MTX.replace("3 2 3", "4 2 3"), "3 features"),
        (MTX.replace("3 2 3", f"3 2 {10**14}"), "memory"),
    ],
)
def test_10x_faults(tmp_path, refused, matrix, cause):
    refused(tenx(tmp_path, "A\nB\nC\n", matrix), cause)


def test_10x_without_barcodes(tmp_path, refused):
    (tenx(tmp_path, "A\nB\nC\n") / "barcodes.tsv").unlink()
    refused(tmp_path, r"needs barcodes\.tsv")


@pytest.fixture
def h5ad(tmp_path):
    obs = pd.DataFrame({"type": pd.Categorical(["NA", None])}, index=pd.Index(["007", "b"], dtype=object))
    var = pd.DataFrame({"length": [5, 6, 7]}, index=pd.Index(list("abc"), dtype=object))
    full = anndata.AnnData(sparse.csr_matrix(X), obs=obs, var=var)
    data = anndata.AnnData(
        X[:, :2] - 1.5, obs=obs, var=var[:2], layers={"counts": sparse.csc_matrix(X[:, :2])}
    )
    data.raw = full
    data.write_h5ad(tmp_path / "a.h5ad")
    return tmp_path / "a.h5ad"


def test_h5ad_matrices(h5ad, read, refused):
    scaled, raw, counts = (read(h5ad, layer=layer) for layer in (None, "raw", "counts"))
    assert_array_equal(scaled.values, X[:, :2] - 1.5)
    assert_array_equal(raw.values.toarray(), X)
    assert_array_equal(counts.values.toarray(), X[:, :2])
    assert (raw.sample_names, raw.samples["type"].tolist()) == (["007", "b"], ["NA", ""])
    assert (raw.feature_names, raw.features["length"].tolist()) == (list("abc"), ["5", "6", "7"])
    assert "--layer raw or --layer counts" in scaled.notes[0]
    assert not raw.notes
    refused(h5ad, "'X', 'raw', 'counts'", layer="count")


def test_h5ad_of_a_huge_declared_shape(h5ad, read, refused):
    with h5py.File(h5ad, "r+") as file:
        del file["X"]
        file.create_dataset("X", shape=(10**7, 10**8), dtype="f4", chunks=(10, 10))
    refused(h5ad, "its matrix and its annotation differ in size")
    assert read(h5ad, layer="raw").values.shape == X.shape


def test_cut_h5ad(h5ad, refused):
    h5ad.write_bytes(h5ad.read_bytes()[:-3000])
    refused(h5ad, "damaged")


def test_raw_of_an_old_h5ad(shared, read):
    raw = read(shared / "data/files/h5ad", layer="raw").values
    assert (raw.shape, raw.nnz, raw.min()) == ((700, 765), 174400, 0)
