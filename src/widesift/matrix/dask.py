"""Pieces as Dask tasks.

A piece is a node of a task graph, never scattered data, so a cluster recomputes what a lost worker held.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any
from uuid import uuid4

import dask
import numpy as np

from widesift._runtime.threads import threads
from widesift.matrix.base import Matrix
from widesift.matrix.chunked import ChunkedMatrix
from widesift.matrix.pieces import Cut, Job, Layout, T, as_piece

# Dask has no type annotations for these.
_dask: Any = dask
# How many bulky results, such as Gram matrices, the client holds at once.
BULKY_RESULTS = 8


class _Opaque:
    """A value that Dask neither searches for tasks nor calls."""

    def __init__(self, value: Any) -> None:
        self.value = value


class _Piece:
    """`make(*inputs)`, where the inputs are tasks."""

    def __init__(self, make: Callable[..., Matrix], *inputs: Any) -> None:
        self.make, self.inputs = make, inputs

    @cached_property
    def task(self) -> Any:
        return _task(self.make, *self.inputs)


class _Tasks:
    # Large blocks keep the graph small: it has a task for each piece of each block.
    block_values = 1 << 24

    def run(self, function: Callable[[Matrix, Any], T], jobs: Sequence[Job], bulky: bool) -> Iterator[T]:
        # As a node of its own, what the function refers to travels once rather than with every task.
        shared = _dask.delayed(_Opaque(function), traverse=False)
        step = BULKY_RESULTS if bulky else max(len(jobs), 1)
        for start in range(0, len(jobs), step):
            batch = jobs[start : start + step]
            uses = Counter(piece for job in batch for row in job.cuts for piece, _ in row)
            yield from _dask.compute(*(_job_task(shared, job, uses) for job in batch))


def _job_task(function: Any, job: Job, uses: Counter[_Piece]) -> Any:
    finish, (piece, cut) = partial(_finish, job.join, job.argument), job.cuts[0][0]
    if len(job.cuts) == len(job.cuts[0]) == uses[piece] == 1:
        # Between two tasks, the scheduler may move the piece to another worker.
        return _task(partial(_finish_alone, finish, cut, piece.make), function, *piece.inputs)
    return _task(finish, function, [[_task(cut, piece.task) for piece, cut in row] for row in job.cuts])


def _task(function: Callable[..., Any], *inputs: Any) -> Any:
    # Dask estimates the time and size of a task from others of the same name.
    name = getattr(getattr(function, "func", function), "__name__", "cut").strip("_")
    return _dask.delayed(_call)(_Opaque(function), *inputs, dask_key_name=f"{name}-{uuid4().hex}")


def _call(function: _Opaque, *inputs: Any) -> Any:
    return function.value(*inputs)


def _finish(join: Callable[..., Matrix], argument: Any, function: _Opaque, grid: list[list[Matrix]]) -> Any:
    with threads(1):  # the worker has its own threads
        return function.value(join(grid), argument)


def _finish_alone(
    finish: Callable[..., Any], cut: Cut, make: Callable[..., Matrix], function: _Opaque, *inputs: Any
) -> Any:
    return finish(function, [[cut(make(*inputs))]])


def _load(load: Callable[[slice, slice], Any], rows: slice, columns: slice) -> Matrix:
    return as_piece(load(rows, columns))


def _from_chunk(chunk: Any) -> Matrix:
    if hasattr(chunk, "to_scipy_sparse"):  # the `sparse` package's arrays
        chunk = chunk.to_scipy_sparse()
    return as_piece(np.ma.filled(chunk.astype(float), np.nan) if np.ma.isMaskedArray(chunk) else chunk)


def _describe(chunk: Any) -> tuple[float, bool]:
    piece = _from_chunk(chunk)
    return piece.stored / (piece.shape[0] * piece.shape[1]), piece.is_sparse


def distribute(layout: Layout, density: float, *, is_sparse: bool) -> Matrix:
    """A file whose blocks the workers read themselves. `density` is the share of its cells that it stores."""
    pieces = [[_Piece(partial(_load, layout.load, *place)) for place in row] for row in layout.grid()]
    edges = layout.row_edges, layout.column_edges
    return ChunkedMatrix.of(_Tasks(), pieces, edges, density * layout.row_edges[-1], is_sparse)


def from_dask(array: Any) -> Matrix:
    """A Dask array of dense or sparse chunks."""
    if array.dtype.kind not in "biuf":
        raise ValueError(f"a Dask array must hold numbers, not {array.dtype}; code its categories first")
    if np.isnan(array.shape).any():
        raise ValueError("the Dask array has chunks of unknown size; call X.compute_chunk_sizes() first")
    down, across = (np.nonzero(sizes)[0] for sizes in array.chunks)
    chunks = array.to_delayed()
    pieces = [[_Piece(_from_chunk, chunks[i, j]) for j in across] for i in down]
    edges = [np.unique(np.cumsum([0, *sizes])) for sizes in array.chunks]
    density, is_sparse = _task(_describe, *pieces[0][0].inputs).compute()
    return ChunkedMatrix.of(_Tasks(), pieces, edges, density * array.shape[0], is_sparse)
