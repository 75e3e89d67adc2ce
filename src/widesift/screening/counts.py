"""Count each level of dense columns by class, by the quickest way that suits them."""

import numpy as np

from widesift._runtime.compiling import kernel
from widesift._types import Array, Floats, Index
from widesift.matrix.rows import Rows
from widesift.screening.cut_rule import choose_cuts, integer, level_of, refuse_infinity
from widesift.screening.fold_classes import FoldClasses, Summarise
from widesift.screening.kernels.codes import code_tables
from widesift.screening.kernels.quantile_search import narrowed_tables, suits_narrowing
from widesift.screening.kernels.sorting_network import network_tables, suits_network

# Columns are sorted in copies of about this many cells.
SORTED_CELLS = 1 << 17


def dense_tables(values: Array, strata: FoldClasses, n_slices: Index, summarise: Summarise) -> Floats:
    """`summarise` of each fold's counts (classes, levels, columns), as (folds, ..., columns)."""
    if (tables := code_tables(values, strata, n_slices)) is not None:
        return np.array([summarise(fold) for fold in tables])
    if (
        suits_narrowing(strata, n_slices)
        and (tables := narrowed_tables(values, strata, n_slices)) is not None
    ):
        return np.array([summarise(fold) for fold in tables])
    if suits_network(strata, n_slices):
        return network_tables(values, strata, n_slices, summarise)
    refuse_infinity(values)
    step, parts = max(8, SORTED_CELLS // len(values)), []
    for span in (slice(start, start + step) for start in range(0, values.shape[1], step)):
        columns = np.array(values[:, span], dtype=np.float64).T
        parts.append([summarise(_sorted_tables(columns, r, strata, n_slices[span])) for r in strata.folds])
    return np.concatenate(parts, axis=-1)


def _sorted_tables(columns: Floats, rows: Rows, strata: FoldClasses, n_slices: Index) -> Floats:
    columns = np.ascontiguousarray(columns[:, rows.selector])
    if rows.unit:
        ordered, cumulative = np.sort(columns, axis=1), np.arange(1.0, len(rows) + 1)[None]
    else:
        order = columns.argsort(axis=1)
        ordered, cumulative = np.take_along_axis(columns, order, axis=1), rows.kept[order].cumsum(axis=1)
    cuts, n_levels = np.empty_like(ordered), np.empty(len(columns), np.intp)
    _cut_columns(ordered, cumulative, n_slices, cuts, n_levels)
    tables = np.zeros((strata.n_classes, n_levels.max(initial=1), len(columns)))
    _count_by_search(columns, rows.kept, strata.classes[rows.selector], cuts, n_levels, tables)
    return tables


@kernel
def _cut_columns(ordered: Floats, cumulative: Floats, n_slices: Index, cuts: Floats, n_levels: Index) -> None:
    """Fill each row of `cuts` from the same row of `ordered`."""
    zero = integer(0)
    for j in range(len(ordered)):
        n = ordered.shape[1]
        while n > 0 and np.isnan(ordered[j, n - 1]):
            n -= 1
        running = cumulative[j if len(cumulative) > 1 else 0]
        n_levels[j] = choose_cuts(ordered[j], zero, zero + 1, running, n, n_slices[j], cuts[j])


@kernel
def _count_by_search(
    columns: Floats, weights: Floats, classes: Index, cuts: Floats, n_levels: Index, tables: Floats
) -> None:
    for j in range(len(columns)):
        ends = cuts[j]
        for i in range(len(weights)):
            if not np.isnan(columns[j, i]):
                tables[classes[i], level_of(columns[j, i], ends, integer(0), n_levels[j]), j] += weights[i]
