"""Class-by-level counts of every column: which kernel serves which data.

A storage hands out each block in a plain form. The kernels of that form are tried in turn, and each yields
the counts of the columns that it can serve. They all give the counts of the plain count, only sooner.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from widesift._runtime.threads import spans
from widesift._types import ALL, Array, Floats, Index, Selector
from widesift.matrix import Matrix
from widesift.matrix.forms.calls import PackedCalls
from widesift.matrix.forms.compressed import CompressedColumns
from widesift.matrix.forms.device import DeviceValues
from widesift.screening.fold_classes import FoldClasses, Tables
from widesift.screening.kernels.codes import count_codes
from widesift.screening.kernels.quantile_search import search_quantiles
from widesift.screening.kernels.sorting_network import MOST_LEVELS, sort_by_network
from widesift.screening.kernels.sparse import MOST_THIN_SLICES, count_thin
from widesift.screening.plain_count import count_dense, count_sparse

# A block has at most this many counts for each level, on the host and on a GPU.
LEVEL_COUNTS, GPU_LEVEL_COUNTS = 1 << 15, 1 << 19
# Counting packed calls takes a pass over the bits for each pattern. Past this many, unpacking is quicker.
MOST_PACKED_PATTERNS = 256
# For fewer stored values than this, the kernels of dense columns are not worth compiling.
ENOUGH_TO_FILL = 1 << 14


def _many_levels(values: Array, folds: FoldClasses, n_slices: Index) -> Tables:
    """Set apart the columns that no quick kernel takes, so that their neighbours do not follow them."""
    if len(many := (2 * n_slices - 1 > MOST_LEVELS).nonzero()[0]) < len(n_slices) and len(many):
        for columns, tables in _count(values[:, many], folds, n_slices[many]):
            yield many[columns], tables


def _filled(X: CompressedColumns, folds: FoldClasses, n_slices: Index) -> Tables:
    """Columns that fill a slice need sorting, which is several times as fast with their zeros written out."""
    filled = (np.diff(X.starts) * np.minimum(n_slices, MOST_THIN_SLICES) > 0.9 * X.n_rows).nonzero()[0]
    if len(X.data) >= ENOUGH_TO_FILL and len(filled):
        for columns, tables in _count(X.take(filled).to_scipy().toarray(), folds, n_slices[filled]):
            yield filled[columns], tables


def _packed(calls: PackedCalls, folds: FoldClasses, n_slices: Index) -> Tables:
    patterns = folds.patterns
    if patterns is None or len(patterns.starts) > MOST_PACKED_PATTERNS or n_slices.min() < 3:
        return
    if (counts := calls.count(patterns.order, patterns.starts)) is not None:
        yield ALL, patterns.tables(counts)


def _unpacked(calls: PackedCalls, folds: FoldClasses, n_slices: Index) -> Tables:
    for span in spans(len(n_slices), max(32, Matrix.form_cells // len(calls.samples))):
        sites = np.arange(span.start, span.stop)
        values = calls.unpack(sites, np.zeros(len(sites)), np.nan, np.float32)
        for columns, tables in _count(values, folds, n_slices[span]):
            yield sites[columns], tables


def _on_gpu(block: DeviceValues, folds: FoldClasses, n_slices: Index) -> Tables:
    from widesift.screening.kernels.gpu import count_on_gpu

    return count_on_gpu(block, folds, n_slices)


def _on_host(block: DeviceValues, folds: FoldClasses, n_slices: Index) -> Tables:
    return _count(block.on_host(), folds, n_slices)


KERNELS: dict[type, tuple[Callable[[Any, FoldClasses, Index], Tables], ...]] = {
    np.ndarray: (_many_levels, count_codes, search_quantiles, sort_by_network, count_dense),
    CompressedColumns: (count_thin, _filled, count_sparse),
    PackedCalls: (_packed, _unpacked),
    DeviceValues: (_on_gpu, _on_host),
}


def _count(form: Any, folds: FoldClasses, n_slices: Index) -> Tables:
    left = np.arange(len(n_slices))
    for kernel in next(kernels for kind, kernels in KERNELS.items() if isinstance(form, kind)):
        waiting = np.ones(len(left), bool)
        for columns, tables in kernel(form, folds, n_slices[left]):
            waiting[columns] = False
            yield columns if len(left) == len(n_slices) else left[columns], tables
        if not waiting.any():
            return
        if len(rest := waiting.nonzero()[0]) < len(left):
            form, left = form[:, rest] if isinstance(form, np.ndarray) else form.take(rest), left[rest]


def tabulate(
    matrix: Matrix, folds: FoldClasses, n_slices: Index, summarise: Callable[[Floats], Floats]
) -> Floats:
    """Three figures of each column's counts in each fold, (folds, 3, p), from one pass.

    `summarise` takes counts (classes, levels, columns) as they are made, so they are never all held.
    """

    def visit(block: Matrix, at: Selector) -> Floats:
        out = np.empty((len(folds.rows), 3, block.shape[1]))
        for columns, tables in _count(block.form(), folds, n_slices[at]):
            out[..., columns] = [summarise(table) for table in tables]
        return out

    most = GPU_LEVEL_COUNTS if matrix.on_gpu else LEVEL_COUNTS
    return matrix.scan(visit, max(1, most // (len(folds.rows) * folds.n_classes)))
