"""Data onto the GPU."""

from typing import Any

import cupy
import cupyx
import numpy as np

from widesift._runtime.threads import parallel_map, spans
from widesift.matrix.base import Matrix
from widesift.matrix.dense import Dense
from widesift.matrix.forms.dense_kernels import DECODABLE, by_columns
from widesift.matrix.gpu.storage import WORK_BYTES, OnGpu, free_memory

# The driver copies ordinary memory on one thread. Ours copy it into pinned buffers of this size, which the
# GPU reads at the speed of the bus.
BUFFER_BYTES = 1 << 23


def wrap(X: Any) -> OnGpu:
    """An array that is already on a GPU. A dense one is not copied."""
    if hasattr(X, "toarray"):
        _check_room(X.shape, X.dtype)
        X = X.toarray()
    X.device.synchronize()  # another stream may still be writing it
    return OnGpu(Dense(X), X.device)


def upload(matrix: Matrix) -> OnGpu:
    """A dense copy on the current GPU."""
    dtype = matrix.values(slice(1)).dtype
    dtype = dtype if dtype in DECODABLE else np.dtype(np.float32 if dtype.itemsize <= 4 else np.float64)
    _check_room(matrix.shape, dtype)
    by_rows = isinstance(matrix, Dense) and not by_columns(matrix.array)
    lines = cupy.empty(matrix.shape if by_rows else matrix.shape[::-1], dtype)
    lines.device.synchronize()  # the memory may come from an array that is still being read

    def send(span: slice) -> None:
        values = matrix.values(span) if by_rows else matrix.take(span).values().T
        with lines.device, cupy.cuda.Stream(non_blocking=True) as stream:
            buffer = cupyx.empty_pinned(values.shape, dtype)
            np.copyto(buffer, values)
            lines[span].set(buffer, stream)
            stream.synchronize()

    parallel_map(send, spans(len(lines), max(1, BUFFER_BYTES // lines[0].nbytes)))
    return OnGpu(Dense(lines if by_rows else lines.T), lines.device)


def _check_room(shape: tuple[int, int], dtype: np.dtype[Any]) -> None:
    try:
        free = free_memory()
    except cupy.cuda.runtime.CUDARuntimeError as error:
        raise ValueError(f"CuPy finds no GPU that it can use ({error}); use the CPU") from None
    size = shape[0] * shape[1] * dtype.itemsize
    if size + min(16 * size, WORK_BYTES) > free:
        raise ValueError(
            f"X takes {size / 1e9:.3g} GB as a dense {dtype} array, and the work on it up to "
            f"{WORK_BYTES / 1e9:.2g} GB, but the GPU has {free / 1e9:.3g} GB free; use the CPU"
        )
