"""The passes over a matrix that a GPU holds. What goes in and what comes out is on the host."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import cupy
import numpy as np

from widesift._runtime.threads import spans
from widesift._types import ALL, Array, Floats, Index, Selector
from widesift.matrix.base import Matrix, Reduce
from widesift.matrix.dense import Dense
from widesift.matrix.forms.dense_kernels import by_columns
from widesift.matrix.forms.device import DeviceValues
from widesift.matrix.moments import Moments, column_extremes, column_moments
from widesift.matrix.rows import Rows
from widesift.matrix.transform import RowTransform
from widesift.matrix.views import transformed

# A block has at most this many cells.
BLOCK_CELLS = 1 << 26
# An operation holds up to about four float64 copies of a block.
WORK_BYTES = 4 * 8 * BLOCK_CELLS
# A fold keeps its centred columns if they take at most this share of the memory that is free beside that.
DECODED_SHARE = 1 / 16

# The GPU does one thing at a time anyway, and so only one thread's blocks take up its memory.
_turn = threading.RLock()


def free_memory() -> int:
    return int(cupy.cuda.runtime.memGetInfo()[0] + cupy.get_default_memory_pool().free_bytes())


@cupy.fuse()  # type: ignore[untyped-decorator]
def _centre(values: Any, mean: Any) -> Any:
    return cupy.where(values == values, values - mean, 0.0)


class OnGpu(Matrix):
    """`source` is a `Dense` of a CuPy array, or a view of one, and so its values are on the `device`.

    Products are in float64. They read the rows of weight zero too, and multiply them by zero.
    """

    on_gpu = True

    def __init__(self, source: Matrix, device: Any) -> None:
        self.source, self.device, self.shape = source, device, source.shape

    @contextmanager
    def _working(self) -> Iterator[None]:
        # CuPy's current device and stream belong to the thread.
        with _turn, self.device, cupy.cuda.Stream.null:
            yield

    def take(self, columns: Selector) -> "OnGpu":
        with self._working():
            return type(self)(self.source.take(columns), self.device)

    def take_rows(self, rows: Index) -> "OnGpu":
        with self._working():
            return OnGpu(self.source.take_rows(rows), self.device)

    def transformed(self, transform: RowTransform) -> "OnGpu":
        return OnGpu(transformed(self.source, transform), self.device)

    def form(self) -> DeviceValues:
        return DeviceValues(self.source.values, self._working)

    def compacted(self, room: int) -> "OnGpu":
        """The room that counts is the GPU's."""
        source = self.source
        if isinstance(source, Dense) and (source.columns is None or by_columns(source.array)):
            return self
        with self._working():
            dtype = source.values(slice(1)).dtype
            if 2 * self.stored * dtype.itemsize + WORK_BYTES > free_memory():
                return self
            columns = cupy.empty(self.shape[::-1], dtype)
            for span in self.blocks():
                columns[span] = source.take(span).values().T
        return OnGpu(Dense(columns.T), self.device)

    def decoded(self, rows: Rows, mean: Floats) -> "OnGpu | None":
        with self._working():
            if 8 * self.stored > DECODED_SHARE * (free_memory() - WORK_BYTES):
                return None
            columns = cupy.empty((self.shape[1], len(rows)))
            for span in self.blocks():
                columns[span] = self.take(span)._centred(ALL, mean[span]).T[:, rows.selector]
        return _Decoded(Dense(columns.T), self.device)

    def values(self, rows: Selector = ALL) -> Array:
        with self._working():
            return _host(self.source.values(rows))

    def centred(self, rows: Selector, mean: Floats) -> Floats:
        with self._working():
            return _host(self._centred(rows, mean))

    def _centred(self, rows: Selector, mean: Floats) -> Any:
        values, mean = self.source.values(rows), cupy.asarray(mean)
        if values.size == 0:
            return cupy.zeros(values.shape)
        # CuPy's results are in C order.
        return _centre(values.T, mean[:, None]).T if by_columns(values) else _centre(values, mean)

    def blocks(self, widest: int | None = None) -> list[slice]:
        return spans(self.shape[1], max(1, min(BLOCK_CELLS // max(self.shape[0], 1), widest or BLOCK_CELLS)))

    def _bands(self) -> list[slice]:
        return spans(self.shape[0], max(1, BLOCK_CELLS // max(self.shape[1], 1)))

    def times(self, rows: Rows, mean: Floats, B: Floats) -> Floats:
        with self._working():
            right = cupy.asarray(B)
            product = cupy.concatenate([self._centred(band, mean) @ right for band in self._bands()])
            return _host(product[rows.selector])

    def gram(self, rows: Rows, mean: Floats, count: int, R: Floats) -> tuple[Floats, Floats]:
        old, whole = self.shape[1] - count, rows.unit and len(rows) == self.shape[0]
        with self._working():
            root, spread = cupy.sqrt(cupy.asarray(rows.weights)), cupy.asarray(rows.spread(R))
            gram, cross = cupy.zeros((count, self.shape[1])), cupy.zeros((count, len(R)))
            for band in self._bands():
                chunk = self._centred(band, mean).T
                chunk = chunk if whole else chunk * root[band]
                gram += chunk[old:] @ chunk.T
                cross += chunk[old:] @ spread[:, band].T
            own = gram[:, old:]
            own[...] = (own + own.T) / 2  # a general product need not round both halves alike
            return _host(gram), _host(cross)

    def eigh(self, symmetric: Floats) -> tuple[Floats, Floats]:
        with self._working():
            values, vectors = cupy.linalg.eigh(cupy.asarray(symmetric))
            return _host(values), _host(vectors)

    def first_infinity(self) -> tuple[int, int] | None:
        with self._working():
            for band in self._bands():
                infinite = cupy.isinf(self.source.values(band))
                if infinite.any():
                    row, column = divmod(int(infinite.argmax()), self.shape[1])
                    return band.start + row, column
        return None

    def block_moments(self, folds: Sequence[Rows]) -> Floats:
        with self._working():
            parts = [
                column_moments(self.source.values(r.selector), cupy.asarray(r.kept), r.total) for r in folds
            ]
            return _host(cupy.stack(parts))

    def block_extremes(self, rows: Rows) -> Floats:
        with self._working():
            return _host(column_extremes(self.source.values(rows.selector), cupy.asarray(rows.kept)))

    def products(self, rows: Rows, moments: Moments, R: Floats, collect: Reduce) -> Array:
        with self._working():
            spread = cupy.asarray(rows.spread(R))

        def visit(span: slice) -> Array:
            with self._working():
                block = _host(spread @ self.take(span)._centred(ALL, moments.mean[span]))
            return collect(block, span)

        return self._pass(visit, self.blocks())


class _Decoded(OnGpu):
    """Centred float64 values, with none missing."""

    def _centred(self, rows: Selector, mean: Floats) -> Any:
        return self.source.values(rows)


def _host(array: Any) -> Array:
    return np.asarray(cupy.asnumpy(array, order="A"))
