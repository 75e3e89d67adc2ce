"""Read a dense, CSR or CSC matrix of an HDF5 file or a Zarr store block by block."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from widesift._types import Array
from widesift.io.formats.on_disk import OnDisk, block_values, dense_layout, plain_numbers
from widesift.io.formats.support import canonical, damage_errors, damaged, require
from widesift.matrix import Layout, band_edges


def store_kind(path: Path) -> str:
    """Say what the file should be, for messages."""
    return "a Zarr store" if path.is_dir() else "an h5ad file"


@contextmanager
def open_store(path: Path, **options: Any) -> Iterator[Any]:
    """Yield the root of an HDF5 file, or of a folder that is a Zarr store."""
    library = require("zarr", "zarr", path) if path.is_dir() else require("h5py", "anndata", path)
    if not path.is_dir():
        with suppress(ImportError):  # `damage_errors` names it if the file needs it
            import_module("hdf5plugin")  # it gives HDF5 zstd, Blosc and other compression
    with damage_errors(path, store_kind(path)):
        root = library.open(path, mode="r") if path.is_dir() else library.File(path, "r", **options)
    try:
        yield root
    finally:
        if not path.is_dir():
            root.close()


def is_group(node: Any) -> bool:
    """Whether a node holds other nodes, as a sparse matrix does."""
    return not hasattr(node, "dtype")


def stored_bytes(node: Any) -> int:
    """Return the unpacked size of an array, or of all those in a group."""
    if is_group(node):
        return sum(stored_bytes(node[name]) for name in node)
    return int(np.prod(node.shape, dtype=float)) * int(node.dtype.itemsize)


def matrix_shape(node: Any) -> tuple[int, ...]:
    """Return the shape that a dense or sparse matrix declares."""
    shape = node.attrs.get("shape", node.attrs.get("h5sparse_shape", ())) if is_group(node) else node.shape
    return tuple(map(int, shape))


def _dense_block(path: Path, place: str, rows: slice, columns: slice) -> Array:
    """Each block opens the file, so that its reader can travel to another process."""
    with open_store(path) as root, damage_errors(path, store_kind(path)):
        return plain_numbers((root[place] if place else root)[rows, columns])


def _sparse_block(path: Path, place: str, rows: slice, columns: slice) -> Any:
    anndata = require("anndata", "anndata", path)
    # Each value is read once, so HDF5's cache of chunks would only copy it a second time.
    with open_store(path, rdcc_nbytes=0) as root, damage_errors(path, store_kind(path)):
        matrix = anndata.io.sparse_dataset(root[place], should_cache_indptr=False)
        # Whole lines come first, since their indices must be checked before they are followed.
        by_rows = matrix.format == "csr"
        lines = canonical(matrix[rows] if by_rows else matrix[:, columns].T)
    across = columns if by_rows else rows
    lines = lines if across.stop - across.start == lines.shape[1] else lines[:, across]
    return lines if by_rows else lines.T


def leave_on_disk(path: Path, place: str, node: Any, *, is_remote: bool) -> OnDisk:
    """Cut the matrix at `place` into blocks that follow the order in which it is stored."""
    shape, kind = matrix_shape(node), store_kind(path)
    load = partial(_sparse_block if is_group(node) else _dense_block, path.absolute(), place)
    if not is_group(node):
        # Chunks can be read in any order, and whole columns are what a pass or a worker wants.
        by_columns, values = is_remote or node.chunks is not None, block_values(node.dtype.itemsize)
        layout = dense_layout(shape, node.chunks or (1, 1), values, load, by_columns=by_columns)
        return OnDisk(layout, "dense", is_remote, cell_bytes=node.dtype.itemsize)
    with damage_errors(path, kind):
        by_rows = {"csr_matrix": True, "csc_matrix": False}[node.attrs["encoding-type"]]
        data, indices, starts = node["data"], node["indices"], node["indptr"][:].astype(np.int64)
    count, length = shape if by_rows else shape[::-1]
    is_whole = len(starts) == count + 1 and starts[0] == 0 and data.shape == indices.shape == (starts[-1],)
    if not is_whole or (np.diff(starts) < 0).any() or data.dtype.kind not in "biuf":
        raise damaged(path, kind, "the parts of its sparse matrix do not fit together")
    bands = band_edges(starts, block_values(data.dtype.itemsize + indices.dtype.itemsize))
    layout = Layout(bands, [0, length], load) if by_rows else Layout([0, length], bands, load)
    return OnDisk(layout, "sparse", is_remote, density=int(starts[-1]) / (count * length))


def check_chunks(path: Path, node: Any) -> None:
    """Refuse a sparse matrix in Zarr that has lost a chunk's file, which Zarr would read as zeros."""
    for name in ("data", "indices") if path.is_dir() and is_group(node) else ():
        part = node[name]
        absent = part.nchunks - part.nchunks_initialized if part.shape[0] else 0
        if absent > 0 and not (
            name == "indices" and absent == 1 and _may_end_in_zeros(part, node["indptr"][:])
        ):
            raise ValueError(f"{absent:,} of the {part.nchunks:,} chunks of its matrix's {name} are missing")


def _may_end_in_zeros(indices: Any, starts: Array) -> bool:
    """Zarr stores no chunk of zeros. The last one can be such if no line has two values in it."""
    return bool(
        np.isin(np.arange((indices.nchunks - 1) * indices.chunks[0] + 1, indices.shape[0]), starts).all()
    )
