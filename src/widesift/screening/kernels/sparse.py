"""Count each level of sparse columns by class. All the zeros of a column are one heavy entry."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from widesift._runtime.compiling import kernel, subroutine
from widesift._types import Array, Floats, Index, Mask
from widesift.screening.counts import dense_tables
from widesift.screening.cut_rule import choose_cuts, integer, level_of
from widesift.screening.fold_classes import FoldClasses, RowPatterns, Summarise

if TYPE_CHECKING:
    from widesift.matrix.sparse import Sparse

# Whole numbers below this are put in order by a histogram.
SMALL = 256
# Up to this many values, an insertion sort is the quickest.
SHORT = 24
# The most slices for which `thin_tables` looks for that many distinct values.
MOST_THIN_SLICES = 16
# A column is replaced by its histogram if it is this many times as long, for each fold.
HISTOGRAM_SAVING = 3


def merged(parts: Sequence[tuple[Index | Mask, Floats]], width: int) -> Floats:
    """Put the results (..., columns) for some columns each in their places."""
    out = np.empty((*parts[0][1].shape[:-1], width))
    for columns, results in parts:
        out[..., columns] = results
    return out


def filled_tables(
    X: "Sparse", strata: FoldClasses, n_slices: Index, summarise: Summarise
) -> tuple[Mask, Floats] | None:
    """Which columns fill a slice, so that they need sorting, and `summarise` of their tables.

    With their zeros written out they are sorted several times as fast.
    """
    filled = np.diff(X.starts) * np.minimum(n_slices, MOST_THIN_SLICES) > 0.9 * X.shape[0]
    if not filled.any():
        return None
    values = X.take(filled.nonzero()[0]).values()
    return filled, dense_tables(values, strata, n_slices[filled], summarise)


def general_tables(X: "Sparse", strata: FoldClasses, n_slices: Index, summarise: Summarise) -> Floats:
    """`summarise` of each fold's tables, for any columns."""
    rest = strata.classes, strata.n_classes, n_slices
    return np.array([summarise(_tables(*X.arrays, r.weights, r.total, len(r), *rest)) for r in strata.folds])


def _tables(
    data: Floats,
    indices: Index,
    starts: Index,
    weights: Floats,
    total: float,
    n_rows: int,
    classes: Index,
    n_classes: int,
    n_slices: Index,
) -> Floats:
    """Weighted counts (classes, levels, columns). A column has zeros if it stores fewer than `n_rows`."""
    width, longest = len(starts) - 1, int(np.diff(starts).max(initial=0)) + 1
    # Column j has at most one cut for each stored value and one for zero, from `starts[j] + j`.
    cuts, n_levels, has_zeros = np.empty(len(data) + width), np.empty(width, np.intp), np.empty(width, bool)
    column, totals = (data, indices, starts, weights), np.bincount(classes, weights, n_classes)
    _cut(*column, total, n_rows, n_slices, np.empty((4, longest)), cuts, n_levels, has_zeros)
    tables = np.zeros((n_classes, n_levels.max(initial=1), width))
    _count(*column, classes, totals, cuts, n_levels, has_zeros, tables)
    return tables


def histogram_tables(
    X: "Sparse", strata: FoldClasses, n_slices: Index, summarise: Summarise
) -> tuple[Mask, Floats] | None:
    """Which columns are long runs of a few whole numbers, and `summarise` of their tables.

    Each value of such a column, zero too, becomes one heavy row for each group of rows that has it.
    """
    groups = strata.groups
    if groups is None:
        return None
    room, sizes = X.stored // HISTOGRAM_SAVING + 1, np.diff(groups.starts)
    values, owners, repeats = np.empty(room, X.data.dtype), np.empty(room, np.intp), np.empty(room)
    ends, saving = np.zeros(len(X.starts), np.int64), HISTOGRAM_SAVING * len(strata.folds)
    _collapse(*X.arrays, strata.group_of, sizes, saving, values, owners, repeats, ends)
    taken, count = np.diff(ends) > 0, ends[-1]
    if not count:
        return None
    owners, repeats = owners[:count], repeats[:count]
    classes = np.repeat(np.arange(strata.n_classes), np.diff(groups.class_starts))[owners]
    columns = values[:count], np.arange(count, dtype=np.int32), np.append(0, ends[1:][taken])
    rest = classes, strata.n_classes, n_slices[taken]
    tables = (
        _tables(*columns, weights[owners] * repeats, rows.total, 0, *rest)
        for rows, weights in zip(strata.folds, groups.weights, strict=True)
    )
    return taken, np.array(list(map(summarise, tables)))


def thin_tables(
    X: "Sparse", strata: FoldClasses, n_slices: Index, summarise: Summarise
) -> tuple[Mask, Floats] | None:
    """Which columns are zero up to their last quantile in every fold, and `summarise` of their tables.

    Unless such a column has few enough values to keep them as levels, its levels are zero and the rest.
    So one count by group of rows serves all the folds.
    """
    groups = strata.groups
    if groups is None:
        return None
    thin, counts = count_varied(*X.arrays, strata.group_of, groups, n_slices)
    thin &= is_thin(groups, counts, np.diff(groups.starts), n_slices)
    return (thin, two_level_tables(groups, counts[:, thin], summarise)) if thin.any() else None


def count_varied(
    data: Floats, indices: Index, starts: Index, group_of: Index, groups: RowPatterns, n_slices: Index
) -> tuple[Mask, Floats]:
    """Which columns are positive with `n_slices` values in every fold, and their counts (groups, columns)."""
    counts, varied = np.zeros((len(n_slices), len(groups.starts))), np.empty(len(n_slices), bool)
    _count_groups(data, indices, starts, group_of, groups.weights, n_slices, counts, varied)
    return varied, counts[:, :-1].T


def is_thin(groups: RowPatterns, counts: Array, sizes: Index, n_slices: Index, fill: float = 0.99) -> Mask:
    """Whether in every fold the entries of groups of those sizes fill less than that much of one slice."""
    filled, totals = groups.weights @ counts, groups.weights @ sizes
    return np.asarray((filled * n_slices < fill * totals[:, None]).all(axis=0))


def two_level_tables(groups: RowPatterns, counts: Array, summarise: Summarise) -> Floats:
    """`summarise` of each fold's zeros and other values, from the counts (groups, columns) of those."""
    levels = np.stack([np.diff(groups.starts)[:, None] - counts, counts], axis=1, dtype=np.float64)
    return np.array([summarise(fold) for fold in groups.tables(levels)])


@kernel
def _collapse(
    data: Floats,
    indices: Index,
    starts: Index,
    group_of: Index,
    sizes: Index,
    saving: int,
    to_values: Floats,
    to_groups: Index,
    repeats: Floats,
    ends: Index,
) -> None:
    """List each value and group with its count, in order of value, where that is `saving` times shorter."""
    width, end = len(sizes) + 1, 0  # the last group is of the rows that no fold has
    histogram = np.zeros(len(to_values), np.int32)
    for j in range(len(starts) - 1):
        values, rows = data[starts[j] : starts[j + 1]], indices[starts[j] : starts[j + 1]]
        limit, top = np.int32(len(values) // (saving * width)), np.int32(0)
        fits = limit > 1 and values[0] == np.floor(values[0])
        for cell in range(len(values) if fits else 0):
            value = values[cell]
            whole = (value > 0) & (value < limit) & (value == np.floor(value))
            top = max(top, np.int32(value) if whole else limit)
        if fits and top < limit:
            for cell in range(len(values)):
                histogram[np.uint64(np.int32(values[cell]) * width + group_of[np.uint32(rows[cell])])] += 1
            for group in range(len(sizes)):
                histogram[group] = sizes[group]
                for count in range(1, top + 1):
                    histogram[group] -= histogram[count * width + group]
            for count in range(top + 1):
                for group in range(width):
                    found, histogram[count * width + group] = histogram[count * width + group], 0
                    to_values[end], to_groups[end], repeats[end] = count, group, found
                    end += (found > 0) & (group < len(sizes))
        ends[j + 1] = end


@kernel
def _count_groups(
    data: Floats,
    indices: Index,
    starts: Index,
    group_of: Index,
    weights: Floats,
    n_slices: Index,
    counts: Floats,
    varied: Mask,
) -> None:
    """Count the entries by group, for columns that are positive and have `n_slices` values in every fold."""
    seen = np.empty(MOST_THIN_SLICES)
    for j in range(len(n_slices)):
        values, rows = data[starts[j] : starts[j + 1]], indices[starts[j] : starts[j + 1]]
        varied[j] = n_slices[j] <= min(MOST_THIN_SLICES, len(values))
        for fold in range(len(weights)):
            found = cell = 0
            while varied[j] and found < n_slices[j] and cell < len(values):
                group = group_of[rows[cell]]
                new = group < weights.shape[1] and weights[fold, group] > 0
                for k in range(found):
                    new &= seen[k] != values[cell]
                seen[found] = values[cell]
                found, cell = found + new, cell + 1
            varied[j] &= found == n_slices[j]
        if varied[j]:
            positive, own = True, counts[j]
            for cell in range(len(values)):
                positive &= values[cell] > 0
                own[group_of[np.uint32(rows[cell])]] += 1
            varied[j] = positive


@subroutine
def _thin_tail(values: Floats, masses: Floats, count: int, n_slices: int) -> int:
    """Shorten a list of values that all lie past the last quantile, and return its new length.

    The cuts then depend only on the greatest, on their total weight and on the first few distinct ones.
    """
    kept, top, mass = 0, 0.0, 0.0
    for i in range(count):
        value = values[i]
        top, mass = max(top, value), mass + masses[i]
        if kept < n_slices:
            new = True
            for k in range(kept):
                new &= values[k] != value
            values[kept] = value
            kept += new
    place = 0
    for k in range(kept):
        masses[k], place = mass / kept, k if values[k] > values[place] else place
    values[place] = top
    return kept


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
    data: Floats,
    indices: Index,
    starts: Index,
    weights: Floats,
    total: float,
    n_rows: int,
    n_slices: Index,
    scratch: Floats,
    cuts: Floats,
    n_levels: Index,
    has_zeros: Index,
) -> None:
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
        if positive and count > n_slices[j] and stored * n_slices[j] < 0.99 * (stored + zeros):
            count = _thin_tail(values, masses, count, n_slices[j])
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
def _count(
    data: Floats,
    indices: Index,
    starts: Index,
    weights: Floats,
    classes: Index,
    totals: Floats,
    cuts: Floats,
    n_levels: Index,
    has_zeros: Index,
    out: Floats,
) -> None:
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
