"""Files as chunked matrices on this machine: read in every pass, or copied once to a temporary file."""

import tempfile
from functools import partial
from typing import IO, Any

import numpy as np

from widesift._runtime.progress import tracked
from widesift._runtime.threads import parallel_stream
from widesift._types import Array
from widesift.matrix.base import Matrix
from widesift.matrix.chunked import ChunkedMatrix
from widesift.matrix.dense import Dense
from widesift.matrix.forms.compressed import CompressedColumns
from widesift.matrix.pieces import Layout, Threads, as_piece
from widesift.matrix.sparse import Sparse


def unread(layout: Layout, density: float, *, is_sparse: bool) -> Matrix:
    """A file whose blocks are read in every pass. `density` is the share of its cells that it stores."""
    pieces = [[partial(layout.load, *place) for place in row] for row in layout.grid()]
    edges = layout.row_edges, layout.column_edges
    return ChunkedMatrix.of(Threads(), pieces, edges, density * layout.row_edges[-1], is_sparse)


def on_disk(array: Array) -> Array:
    """A read-only copy in C order, which the operating system may keep out of memory."""
    with tempfile.TemporaryFile() as file:
        shape, dtype, offset = _append(file, array)
        return np.asarray(np.memmap(file, dtype, "r", offset, shape))


def spill(layout: Layout) -> Matrix:
    """Read a source once into a temporary file, in column order, and map that.

    The passes then cost no decompression or transposition, and the operating system decides what stays in
    memory. The file has no name, so it is gone when the process is.
    """
    grid, burden = layout.grid(), np.zeros(layout.column_edges[-1])
    places, written = [place for row in grid for place in row], []
    with tempfile.TemporaryFile() as file:
        pieces = tracked(parallel_stream(lambda place: as_piece(layout.load(*place)), places), len(places))
        for piece, (_, across) in zip(pieces, places, strict=True):
            arrays: tuple[Array, ...] = piece.form().arrays if piece.is_sparse else (piece.values().T,)
            burden[across] += np.diff(arrays[2]) if piece.is_sparse else piece.shape[0]
            written.append((piece.shape[0], [_append(file, array) for array in arrays]))
        mapped = np.asarray(np.memmap(file, np.uint8, "r"))

    def restore(height: int, entries: list[Any]) -> Matrix:
        first, *rest = (np.ndarray(shape, dtype, mapped, offset) for shape, dtype, offset in entries)
        return Sparse(CompressedColumns(first, rest[0], rest[1], height)) if rest else Dense(first.T)

    restored = iter(written)
    rows = [[restore(*next(restored)) for _ in row] for row in grid]
    edges = layout.row_edges, layout.column_edges
    return ChunkedMatrix.of(Threads(), rows, edges, burden, rows[0][0].is_sparse)


def _append(file: IO[bytes], array: Array) -> tuple[tuple[int, ...], Any, int]:
    try:
        file.write(bytes(64 - file.tell() % 64))
        offset = file.tell()
        file.write(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
        file.flush()
    except OSError as error:
        advice = f"{error.strerror} for a temporary copy of the data; set TMPDIR to a larger disk"
        raise OSError(error.errno, advice, tempfile.gettempdir()) from None
    return array.shape, array.dtype, offset
