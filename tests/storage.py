"""The ways in which users hold the same numbers. Each takes a float64 array and a scratch folder."""

import dask.array as da
import numpy as np
import pandas as pd
from scipy import sparse

from gpu import cupy
from widesift.matrix import RowTransform, Table, as_table
from widesift.matrix.pieces import Layout, as_piece
from widesift.matrix.spilling import spill, unread
from widesift.matrix.table import packed_table
from widesift.matrix.views import SideBySide


def strided(X, folder):
    wide = np.full((2 * X.shape[0], 3 * X.shape[1]), 99.0)
    view = wide[::-2, 1::3]
    view[:] = X
    return view


def read_only(X, folder):
    X = X.copy()
    X.flags.writeable = False
    return X


def memory_mapped(X, folder):
    path = folder / f"{len(list(folder.iterdir()))}.npy"
    np.save(path, X)
    return np.load(path, mmap_mode="r")


def int64_indices(X, folder):
    M = sparse.csr_array(X)
    M.indices, M.indptr = M.indices.astype(np.int64), M.indptr.astype(np.int64)
    return M


def _compressed(kind, X, rows, columns, values):
    """Build CSR or CSC from entries without SciPy's sorting and summing."""
    major, minor, size = (rows, columns, X.shape[0]) if kind == "csr" else (columns, rows, X.shape[1])
    shuffled = np.random.default_rng(0).permutation(len(values))
    order = shuffled[np.argsort(major[shuffled], kind="stable")]
    indptr = np.searchsorted(major[order], np.arange(size + 1))
    build = sparse.csr_array if kind == "csr" else sparse.csc_array
    return build((values[order], minor[order], indptr), shape=X.shape)


def unsorted(kind):
    def store(X, folder):
        rows, columns = np.nonzero(X)
        return _compressed(kind, X, rows, columns, X[rows, columns])

    return store


def duplicate_entries(kind):
    def store(X, folder):
        rows, columns = np.tile(np.nonzero(X), 2)
        return _compressed(kind, X, rows, columns, X[rows, columns] / 2)

    return store


def stored_zeros(X, folder):
    M = sparse.csc_array(np.where(np.random.default_rng(0).random(X.shape) < 0.5, 1.0, X != 0))
    M.data = X[M.indices, np.repeat(np.arange(X.shape[1]), np.diff(M.indptr))]
    return M


def spilled(convert, rows, columns):
    """On disk, in a grid of uneven pieces."""

    def store(X, folder):
        edges = [
            np.unique([0, *range(step, size, step), size])
            for step, size in zip((rows, columns), X.shape, strict=True)
        ]
        return Table(spill(Layout(*edges, lambda down, across: convert(X[down, across]))))

    return store


def dask_array(convert, chunks):
    return lambda X, folder: da.from_array(X, chunks=chunks).map_blocks(convert)


def sparse_table(X):
    """Sparse, however full it is."""
    return Table(as_piece(sparse.csr_array(X)))


def halved(store):
    """Twice X in most columns, under a normalisation that halves those."""

    def transformed(X, folder):
        which = np.arange(X.shape[1]) % 5 > 0
        return store(X * (1 + which)).transformed(RowTransform(np.full(len(X), 0.5), np.positive, which))

    return transformed


def _mixed(X, chosen, part):
    """X, with its `chosen` columns held as the matrix `part` beside an array of the others."""
    order = (~chosen).argsort(kind="stable").argsort()
    return Table(SideBySide(part, as_table(X).matrix.take((~chosen).nonzero()[0]), order).take(slice(None)))


def side_by_side(store):
    def joined(X, folder):
        chosen = np.arange(X.shape[1]) % 19 != 1
        return _mixed(X, chosen, store(X[:, chosen]).matrix)

    return joined


def _holding(X, values):
    return (np.isin(X, values) | np.isnan(X)).all(axis=0)


def packed(X, folder):
    """The columns that could be genotypes, at two bits a call."""
    chosen = _holding(X, [0, 1, 2])
    bits = np.select([X == 0, X == 1, X == 2], [3, 2, 0], 1)[:, chosen]
    octets = np.pad(bits.T, ((0, 0), (0, -len(X) % 4))).reshape(chosen.sum(), -(-len(X) // 4), 4) @ [
        1,
        4,
        16,
        64,
    ]
    return _mixed(X, chosen, packed_table(octets.astype(np.uint8), len(X)).matrix)


def indicators(n_levels):
    """The columns of zeros and ones, each as one level of a category."""

    def coded(X, folder):
        chosen, names = _holding(X, [0, 1]), tuple(map(str, range(n_levels)))
        features = chosen.nonzero()[0]
        levels = dict.fromkeys(features.tolist(), names)
        return _mixed(
            X, chosen, Table(as_table(X).matrix, None, levels).coded(features, 1 + 0 * features, levels)
        )

    return coded


KINDS = {
    "float64": lambda X, folder: X.copy(),
    "float32": lambda X, folder: X.astype(np.float32),
    "int8": lambda X, folder: X.astype(np.int8),
    "uint8": lambda X, folder: X.astype(np.uint8),
    "object": lambda X, folder: X.astype(object),
    "fortran": lambda X, folder: np.asfortranarray(X),
    "strided": strided,
    "read_only": read_only,
    "memory_mapped": memory_mapped,
    "frame": lambda X, folder: pd.DataFrame(X),
    "csr_matrix": lambda X, folder: sparse.csr_matrix(X),
    "csc": lambda X, folder: sparse.csc_array(X),
    "csc_uint8": lambda X, folder: sparse.csc_array(X.astype(np.uint8)),
    "coo": lambda X, folder: sparse.coo_array(X),
    "int64_indices": int64_indices,
    "csr_unsorted": unsorted("csr"),
    "csc_unsorted": unsorted("csc"),
    "csr_duplicates": duplicate_entries("csr"),
    "csc_duplicates": duplicate_entries("csc"),
    "stored_zeros": stored_zeros,
    "sparse_columns": lambda X, folder: sparse_table(X[:, ::-1]).take(np.arange(X.shape[1])[::-1]),
    "dense_columns": lambda X, folder: as_table(X[:, ::-1].copy()).take(np.arange(X.shape[1])[::-1]),
    "mapped_rows": lambda X, folder: as_table(memory_mapped(np.repeat(X, 2, axis=0), folder))[1::2],
    "transformed": halved(as_table),
    "transformed_sparse": halved(sparse_table),
    "transformed_disk": halved(lambda X: spilled(sparse.csr_array, 17, 50)(X, None)),
    "transformed_gpu": halved(lambda X: as_table(X).on("cuda")),
    "side_by_side": side_by_side(as_table),
    "sparse_side_by_side": side_by_side(sparse_table),
    "disk_side_by_side": side_by_side(lambda X: spilled(sparse.csr_array, 17, 10**6)(X, None)),
    "packed": packed,
    "indicators": indicators(2),
    "sparse_indicators": indicators(1000),
    "unread": lambda X, folder: Table(
        unread(Layout([0, len(X)], [0, 9, X.shape[1]], lambda *at: X[at]), 1.0, is_sparse=False)
    ),
    "disk_dense": spilled(np.float32, 25, 33),
    "disk_csr": spilled(sparse.csr_array, 17, 10**6),
    "disk_csc": spilled(sparse.csc_array, 10**6, 23),
    "cupy": lambda X, folder: cupy.asarray(X, dtype=np.float32),
    "uploaded_int8_fortran": lambda X, folder: as_table(np.asfortranarray(X, np.int8)).on("cuda"),
    "dask_rows": dask_array(np.asarray, (25, -1)),
    "dask_columns": dask_array(np.asarray, (-1, 33)),
    "dask_sparse_grid": dask_array(sparse.csr_matrix, (35, 45)),
}


def contents(X):
    """A copy of the stored arrays, in their stored order."""
    X = X.compute() if isinstance(X, da.Array) else X.get() if hasattr(X, "set") else X
    if not sparse.issparse(X):
        return [np.array(X)]
    return [
        getattr(X, part).copy() for part in ("data", "indices", "indptr", "row", "col") if hasattr(X, part)
    ]
