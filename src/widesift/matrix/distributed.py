"""Pieces as Dask tasks.

A piece is a node of a task graph, never scattered data, so a cluster recomputes what a lost worker held.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import dask
import numpy as np

from widesift._progress import report
from widesift._threads import threads
from widesift.matrix.base import Matrix, T
from widesift.matrix.pieces import Job, Layout, Pieced, as_piece

# Dask has no type annotations for these.
_dask: Any = dask
# How many bulky results, such as Gram matrices, the client holds at once.
BULKY_RESULTS = 8


class _Tasks:
    # Large blocks keep the graph small: it has a task for each piece of each block.
    block_values = 1 << 24

    def run(self, function: Callable[[Matrix, Any], T], jobs: Sequence[Job], bulky: bool) -> Iterator[T]:
        # Wrapped once, what the function refers to travels once rather than with every task.
        shared, step = _opaque(function), BULKY_RESULTS if bulky else max(len(jobs), 1)
        report(0, len(jobs))
        for start in range(0, len(jobs), step):
            tasks = []
            for job in jobs[start : start + step]:
                grid = [
                    [_dask.delayed(_apply)(_opaque(cut), piece) for piece, cut in row] for row in job.cuts
                ]
                tasks.append(_dask.delayed(_finish)(shared, _opaque((job.finish, job.argument)), grid))
            yield from _dask.compute(*tasks)
            report(start + len(tasks), len(jobs))


class _Opaque:
    """A value that Dask neither searches for tasks nor calls."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _opaque(value: Any) -> Any:
    return _dask.delayed(_Opaque(value), traverse=False)


def _apply(cut: _Opaque, piece: Matrix) -> Any:
    return cut.value(piece)


def _finish(function: _Opaque, job: _Opaque, grid: list[list[Matrix]]) -> Any:
    finish, argument = job.value
    with threads(1):  # the worker has its own threads
        return function.value(finish(grid), argument)


def _load(load: _Opaque, rows: slice, columns: slice) -> Matrix:
    return as_piece(load.value(rows, columns))


def _from_chunk(chunk: Any) -> Matrix:
    if hasattr(chunk, "to_scipy_sparse"):  # the `sparse` package's arrays
        chunk = chunk.to_scipy_sparse()
    return as_piece(np.ma.filled(chunk.astype(float), np.nan) if np.ma.isMaskedArray(chunk) else chunk)


def _describe(piece: Matrix) -> tuple[float, bool]:
    return piece.stored / (piece.shape[0] * piece.shape[1]), piece.is_sparse


def _pieced(pieces: list[list[Any]], row_edges: Any, column_edges: Any) -> Pieced:
    density, is_sparse = _dask.delayed(_describe)(pieces[0][0]).compute()
    burden = np.full(column_edges[-1], density * row_edges[-1])
    return Pieced.of(_Tasks(), pieces, row_edges, column_edges, burden, is_sparse)


def distribute(layout: Layout) -> Pieced:
    """A file whose blocks the workers read themselves."""
    load = _opaque(layout.load)
    pieces = [[_dask.delayed(_load)(load, *place) for place in row] for row in layout.grid()]
    return _pieced(pieces, layout.row_edges, layout.column_edges)


def from_dask(array: Any) -> Pieced:
    """A Dask array of dense or sparse chunks."""
    if array.dtype.kind not in "biuf":
        raise ValueError(f"a Dask array must hold numbers, not {array.dtype}; code its categories first")
    if np.isnan(array.shape).any():
        raise ValueError("the Dask array has chunks of unknown size; call X.compute_chunk_sizes() first")
    down, across = (np.nonzero(sizes)[0] for sizes in array.chunks)
    chunks = array.to_delayed()
    pieces = [[_dask.delayed(_from_chunk)(chunks[i, j]) for j in across] for i in down]
    row_edges, column_edges = (np.unique(np.cumsum([0, *sizes])) for sizes in array.chunks)
    return _pieced(pieces, row_edges, column_edges)
