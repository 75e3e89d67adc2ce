"""Temporary files that stand in for memory."""

import tempfile
from typing import IO, Any

import numpy as np

from widesift._runtime.progress import report
from widesift._runtime.threads import parallel_stream
from widesift._types import Array
from widesift.matrix.base import Matrix
from widesift.matrix.chunked import ChunkedMatrix, Layout, as_piece, local
from widesift.matrix.dense import Dense
from widesift.matrix.sparse import Sparse


def on_disk(array: Array) -> Array:
    """A read-only copy in C order, which the operating system may keep out of memory."""
    with tempfile.TemporaryFile() as file:
        shape, dtype, offset = _append(file, array)
        return np.asarray(np.memmap(file, dtype, "r", offset, shape))


def spill(layout: Layout) -> ChunkedMatrix:
    """Read a source once into a temporary file, in column order, and map that.

    The passes then cost no decompression or transposition, and the operating system decides what stays in
    memory. The file has no name, so it is gone when the process is.
    """
    with tempfile.TemporaryFile() as file:
        places = [place for row in layout.grid() for place in row]
        report(0, len(places))
        written = []
        for piece in parallel_stream(lambda place: as_piece(layout.load(*place)), places):
            arrays: tuple[Array, ...] = piece.arrays if isinstance(piece, Sparse) else (piece.values().T,)
            written.append((piece.shape[0], [_append(file, array) for array in arrays]))
            report(len(written), len(places))
        file.flush()
        mapped = np.asarray(np.memmap(file, np.uint8, "r"))
    pieces: list[Matrix] = []
    for height, entries in written:
        arrays = tuple(np.ndarray(shape, dtype, mapped, offset) for shape, dtype, offset in entries)
        pieces.append(
            Dense(arrays[0].T) if len(arrays) == 1 else Sparse(arrays[0], arrays[1], arrays[2], height)
        )
    return local(layout, pieces)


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
