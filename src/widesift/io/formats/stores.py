"""Read a dense, CSR or CSC matrix of an HDF5 file or a Zarr store block by block."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from widesift._types import Array
from widesift.io.backed import Backed, block_values, dense_layout, plain_numbers
from widesift.io.formats.support import damage_errors, damaged, require
from widesift.matrix.pieces import Layout


def store_kind(path: Path) -> str:
    """Say what the file should be, for messages."""
    return "a Zarr store" if path.is_dir() else "an h5ad file"


@contextmanager
def open_store(path: Path) -> Iterator[Any]:
    """Yield the root of an HDF5 file, or of a folder that is a Zarr store."""
    library = require("zarr", "zarr", path) if path.is_dir() else require("h5py", "anndata", path)
    with damage_errors(path, store_kind(path)):
        root = library.open(path, mode="r") if path.is_dir() else library.File(path, "r")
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


@dataclass(frozen=True)
class _Blocks:
    """Opens the file for each block, so that it can travel to another process."""

    path: Path
    place: str

    def __call__(self, rows: slice, columns: slice) -> Any:
        with open_store(self.path) as root, damage_errors(self.path, store_kind(self.path)):
            node = root[self.place] if self.place else root
            if not is_group(node):
                return plain_numbers(node[rows, columns])
            n, p = matrix_shape(node)
            return _lines(node, rows, columns, p) if _by_rows(node) else _lines(node, columns, rows, n).T


def _by_rows(node: Any) -> bool:
    return {"csr_matrix": True, "csc_matrix": False}[node.attrs["encoding-type"]]


def _lines(node: Any, lines: slice, across: slice, length: int) -> Any:
    """Some of the rows of CSR, or of the columns of CSC, as rows."""
    starts = node["indptr"][lines.start : lines.stop + 1].astype(np.int64)
    cells = slice(int(starts[0]), int(starts[-1]))
    starts = (starts - starts[0]).astype(np.int32 if cells.stop - cells.start < 2**31 else np.int64)
    data, indices = (plain_numbers(node[name][cells]) for name in ("data", "indices"))
    block = sparse.csr_array((data, indices, starts), shape=(len(starts) - 1, length))
    block.check_format(full_check=True)
    block.sum_duplicates()
    return block if across.stop - across.start == length else block[:, across]


def back(path: Path, place: str, node: Any, *, is_remote: bool) -> Backed:
    """Cut the matrix at `place` into blocks that follow the order in which it is stored."""
    load, shape, kind = _Blocks(path.absolute(), place), matrix_shape(node), store_kind(path)
    if not is_group(node):
        # Chunks can be read in any order, and whole columns are what a pass or a worker wants.
        by_columns = is_remote or node.chunks is not None
        values = block_values(node.dtype.itemsize)
        layout = dense_layout(shape, node.chunks or (1, 1), values, load, by_columns=by_columns)
        return Backed(layout, "dense", is_remote, cell_bytes=node.dtype.itemsize)
    with damage_errors(path, kind):
        by_rows, starts = _by_rows(node), node["indptr"][:].astype(np.int64)
        data, indices = node["data"], node["indices"]
    count, length = shape if by_rows else shape[::-1]
    is_whole = len(starts) == count + 1 and starts[0] == 0 and data.shape == indices.shape == (starts[-1],)
    if not is_whole or (np.diff(starts) < 0).any() or data.dtype.kind not in "biuf":
        raise damaged(path, kind, "the parts of its sparse matrix do not fit together")
    values = block_values(data.dtype.itemsize + indices.dtype.itemsize)
    cuts = starts.searchsorted(np.arange(values, starts[-1], values))
    edges = np.unique([0, *cuts, count]).tolist(), [0, length]
    down, across = edges if by_rows else edges[::-1]
    return Backed(Layout(down, across, load), "sparse", is_remote)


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
