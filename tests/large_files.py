"""One small study, written in each of the formats that can stay on disk."""

import warnings

import anndata
import numpy as np
import pandas as pd
import zarr
from scipy import sparse

KINDS = (
    *("npy", "npy-fortran", "npy-swapped", "zarr-array"),
    *(f"{store}-{form}" for store in ("h5ad", "zarr") for form in ("dense", "csr", "csc")),
)


def counts(seed, n=120, p=300):
    """Counts in which x0, x1 and x2 mark the three classes, and the sample sheet."""
    rng = np.random.default_rng(seed)
    classes = np.arange(n) % 3
    X = rng.poisson(0.4, (n, p)).astype(np.float32)
    X[np.arange(n), classes] += rng.poisson(3, n)
    sites = np.array(["a", "b", "c"])[np.arange(n) * 3 // n]
    return X, pd.DataFrame({"label": np.array(["k0", "k1", "k2"])[classes], "site": sites})


def write_anndata(path, X, sheet, columns=None, **parts):
    var = pd.DataFrame(index=[f"x{j}" for j in (range(X.shape[1]) if columns is None else columns)])
    with warnings.catch_warnings(action="ignore"):  # of changes to come in anndata's Zarr format
        data = anndata.AnnData(X, sheet.set_axis([f"s{i}" for i in range(len(sheet))]), var, **parts)
        data.write_zarr(
            path, chunks=None if sparse.issparse(X) else (50, 16)
        ) if path.suffix == ".zarr" else data.write_h5ad(path)
    return path


def write(kind, folder, X, sheet):
    """Return the file, and the arguments of `ws.read` that give its labels."""
    store, _, form = kind.partition("-")
    path = folder / f"data.{store}"
    if form in ("dense", "csr", "csc"):
        values = X if form == "dense" else sparse.csr_array(X).asformat(form)
        return write_anndata(path, values, sheet), {"target": "label"}
    if store == "npy":
        np.save(path, X.astype(">f4" if form == "swapped" else X.dtype, "F" if form == "fortran" else "C"))
    elif store == "zarr":
        zarr.open_array(path, mode="w", shape=X.shape, chunks=(50, 16), dtype=X.dtype)[:] = X
    else:
        codes = np.array([3, 2, 0], np.uint8)[np.minimum(X, 2).astype(int)].T.reshape(X.shape[1], -1, 4)
        path.write_bytes(b"\x6c\x1b\x01" + (codes @ np.array([1, 4, 16, 64], np.uint8)).tobytes())
        path.with_suffix(".bim").write_text("".join(f"1 x{j} 0 {j} A G\n" for j in range(X.shape[1])))
        path.with_suffix(".fam").write_text("".join(f"f s{i} 0 0 0 -9\n" for i in range(len(X))))
    sheet.assign(id=[f"s{i}" for i in range(len(sheet))]).to_csv(folder / "sheet.csv", index=False)
    return path, {"labels": folder / "sheet.csv", "target": "label"}
