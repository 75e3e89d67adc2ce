"""The plain count, which serves any columns and weights: sort, apply the cut rule, and add up by class.

A column is a list of entries, as in compressed columns. All the zeros that it leaves out are one heavy entry.
"""

from collections.abc import Iterator
from typing import TypeAlias

import numpy as np

from widesift._runtime.compiling import integer, kernel, subroutine
from widesift._runtime.threads import spans
from widesift._types import ALL, Array, Floats, Index, Mask
from widesift.matrix.forms.compressed import CompressedColumns
from widesift.matrix.forms.sparse_kernels import Columns
from widesift.screening.cut_rule import choose_cuts, level_of, refuse_infinity
from widesift.screening.fold_classes import FoldClasses, Tables

# The upper ends of the levels, those of column j from `starts[j] + j`; their numbers; and which have zeros.
Cuts: TypeAlias = tuple[Floats, Index, Mask]

# Dense columns are sorted in copies of about this many cells.
SORTED_CELLS = 1 << 17
# Whole numbers below this are put in order by a histogram.
SMALL = 256
# Up to this many values, an insertion sort is the quickest.
SHORT = 24


def count_sparse(X: CompressedColumns, folds: FoldClasses, n_slices: Index) -> Tables:
    refuse_infinity(X.data)
    yield ALL, _tables(X.arrays, folds, n_slices)


def count_dense(values: Array, folds: FoldClasses, n_slices: Index) -> Tables:
    refuse_infinity(values)
    for span in spans(values.shape[1], max(8, SORTED_CELLS // len(values))):
        columns = np.array(values[:, span].T, np.float64, order="C")
        order = columns.argsort(axis=1)  # once for all the folds, and quicker than a kernel's sort
        entries = np.take_along_axis(columns, order, axis=1).ravel(), order.astype(np.int32).ravel()
        yield span, _tables((*entries, np.arange(len(columns) + 1) * len(values)), folds, n_slices[span])


def _tables(X: Columns, folds: FoldClasses, n_slices: Index) -> Iterator[Floats]:
    width, scratch = len(n_slices), np.empty((4, int(np.diff(X[2]).max(initial=0)) + 1))
    cuts = np.empty(len(X[0]) + width), np.empty(width, np.intp), np.empty(width, bool)
    for rows in folds.rows:
        _cut(X, rows.weights, rows.total, len(rows), n_slices, scratch, cuts)
        tables = np.zeros((folds.n_classes, cuts[1].max(initial=1), width))
        _count(X, rows.weights, folds.classes, np.bincount(folds.classes, rows.weights), cuts, tables)
        yield tables


@subroutine
def _sort_entries(values: Floats, masses: Floats, count: int, ordered: Floats, cumulative: Floats) -> None:
    descents = 0
    for i in range(1, count):
        descents += values[i] < values[i - 1]
    if count > SHORT and descents > 0:
        order = np.argsort(values[:count])
        for k in range(count):
            ordered[k], cumulative[k] = values[order[k]], masses[order[k]]
        return
    for i in range(count):
        k = i
        while k > 0 and ordered[k - 1] > values[i]:
            ordered[k], cumulative[k] = ordered[k - 1], cumulative[k - 1]
            k -= 1
        ordered[k], cumulative[k] = values[i], masses[i]


@kernel
def _cut(
    X: Columns, weights: Floats, total: float, n_rows: int, n_slices: Index, scratch: Floats, out: Cuts
) -> None:
    (data, indices, starts), (cuts, n_levels, has_zeros) = X, out
    values, masses, ordered, cumulative = scratch[0], scratch[1], scratch[2], scratch[3]
    histogram, zero = np.zeros(SMALL), integer(0)
    for j in range(len(starts) - 1):
        count = seen = zero
        stored = missing = top = 0.0
        positive = whole = True
        for cell in range(np.uint64(starts[j]), np.uint64(starts[j + 1])):
            value, weight = np.float64(data[cell]), weights[np.uint32(indices[cell])]
            seen += weight > 0
            if np.isnan(value):
                missing += weight
                continue
            values[np.uint64(count)], masses[np.uint64(count)] = value, weight
            count += weight > 0
            stored += weight
            positive &= bool(value > 0)
            whole &= value == np.floor(value)
            top = value if value > top else top
        has_zeros[j] = seen < n_rows
        zeros = total - stored - missing
        if has_zeros[j]:
            values[count], masses[count] = 0.0, max(zeros, 1e-300)
            count += 1
        if positive and whole and top < SMALL and top < 4 * count:
            for k in range(count):
                histogram[np.uint64(values[k])] += masses[k]
            count = zero
            for k in range(int(top) + 1):
                if histogram[k] > 0:
                    ordered[count], cumulative[count], histogram[k] = k, histogram[k], 0.0
                    count += 1
        else:
            _sort_entries(values, masses, count, ordered, cumulative)
        for k in range(1, count):
            cumulative[k] += cumulative[k - 1]
        n_levels[j] = choose_cuts(ordered, zero, zero + 1, cumulative, count, n_slices[j], values)
        for k in range(n_levels[j]):
            cuts[starts[j] + j + k] = values[k]


@kernel
def _count(X: Columns, weights: Floats, classes: Index, totals: Floats, found: Cuts, out: Floats) -> None:
    (data, indices, starts), (cuts, n_levels, has_zeros) = X, found
    zeros = totals.copy()
    for j in range(len(starts) - 1):
        first, count = starts[j] + j, n_levels[j]
        for cell in range(np.uint64(starts[j]), np.uint64(starts[j + 1])):
            i, value = np.uint32(indices[cell]), np.float64(data[cell])
            k, weight = np.uint64(classes[i]), weights[i]
            zeros[k] -= weight
            if weight > 0 and not np.isnan(value):
                out[k, np.uint64(level_of(value, cuts, first, count)), np.uint64(j)] += weight
        level = np.uint64(level_of(0.0, cuts, first, count))
        for c in range(len(totals)):
            if has_zeros[j]:
                out[c, level, np.uint64(j)] += zeros[c] if zeros[c] > 1e-12 * totals[c] else 0.0
            zeros[c] = totals[c]
