"""Cut columns into levels, and count each level by class.

The rule, for J slices: a column with at most J distinct values keeps them as its levels. Any other is cut
into right-closed slices at the order statistics ⌈nj/J⌉, and a value that more than n/J samples share gets
a level of its own. Missing values are left out.
"""

import numpy as np

from widesift._compile import kernel, subroutine
from widesift._types import Array, Floats, Index
from widesift.matrix.rows import Rows

# Up to this many levels, comparing every value with every cut in vector registers beats a binary search.
FEW_LEVELS = 16
# Sums of fractional weights that should be equal differ by rounding. Integer sums are exact.
SLACK = 1e-13


def level_capacity(n_slices: Index, n_rows: int) -> int:
    return max(1, min(2 * int(n_slices.max(initial=1)) - 1, n_rows))


@subroutine
def bisect(values: Array, low: int, high: int, target: float, inclusive: bool) -> int:
    """The first position in [low, high) whose value is above `target` (or equal, unless `inclusive`)."""
    while low < high:
        middle = (low + high) >> 1
        if values[middle] < target or (inclusive and values[middle] == target):
            low = middle + 1
        else:
            high = middle
    return low


@subroutine
def choose_cuts(ordered: Array, cumulative: Floats, n: int, n_slices: int, cuts: Array) -> int:
    """Write the upper end of each level to `cuts`, and return their number.

    `ordered[:n]` are the column's values in ascending order, and `cumulative` their running weight.
    """
    count = position = 0
    while position < n and count < n_slices:
        value = cuts[count] = ordered[position]
        count += 1
        position += 1
        if position < n and ordered[position] == value:
            position = bisect(ordered, position, n, value, True)
    if position == n:
        return count

    for level in range(count):
        cuts[level] = np.inf
    share = cumulative[n - 1] / n_slices
    count = end = 0
    for j in range(1, n_slices):
        target = share * j * (1 - SLACK)
        position = min(int(target), n - 1)  # right for unit weights
        if cumulative[position] < target or (position > 0 and cumulative[position - 1] >= target):
            position = bisect(cumulative, 0, n - 1, target, False)
        if position < end:
            continue
        value, start, stop = ordered[position], position, position + 1
        if start > end and ordered[start - 1] == value:
            start = bisect(ordered, end, start, value, False)
        if stop < n and ordered[stop] == value:
            stop = bisect(ordered, stop, n, value, True)
        if start > end and cumulative[stop - 1] - cumulative[start - 1] > share * (1 + SLACK):
            cuts[count] = ordered[start - 1]
            count += 1
        cuts[count] = value
        count, end = count + 1, stop
    if end < n:
        cuts[count] = ordered[n - 1]
        count += 1
    return count


@kernel
def _cut_columns(ordered: Array, cumulative: Floats, n_slices: Index, cuts: Array) -> int:
    """Fill each row of `cuts` from the same row of `ordered`, and return the most levels that any has."""
    most = 1
    for j in range(len(ordered)):
        n = ordered.shape[1]
        while n > 0 and np.isnan(ordered[j, n - 1]):
            n -= 1
        running = cumulative[j if len(cumulative) > 1 else 0]
        most = max(most, choose_cuts(ordered[j], running, n, n_slices[j], cuts[j]))
    return most


@kernel
def _count_up_to(block: Array, weights: Array, classes: Index, cuts: Array, totals: Array) -> None:
    """totals[k, l, j] = the weight of class k with block[:, j] <= cuts[l, j]."""
    for i in range(len(block)):
        weight, nothing = weights[i], weights[i] - weights[i]
        for level in range(len(cuts)):
            k = classes[i]
            for j in range(block.shape[1]):
                totals[k, level, j] += weight if block[i, j] <= cuts[level, j] else nothing


@kernel
def _count_by_search(columns: Array, weights: Floats, classes: Index, cuts: Array, tables: Floats) -> None:
    for j in range(len(columns)):
        ends = cuts[j]
        for i in range(len(weights)):
            if not np.isnan(columns[j, i]):
                tables[classes[i], bisect(ends, 0, len(ends), columns[j, i], False), j] += weights[i]


def dense_tables(values: Array, rows: Rows, classes: Index, n_slices: Index) -> Floats:
    """Weighted counts (classes, levels, columns) of `values`, which holds the rows of positive weight."""
    n, width = values.shape
    n_classes, classes = int(classes.max()) + 1, classes[rows.selector]
    # float32 halves the work, and is exact for narrow types and for counts below 2**24.
    narrow = rows.unit and n < 1 << 24 and np.can_cast(values.dtype, np.float32)
    block = np.array(values, dtype=np.float32 if narrow else np.float64, order="C")
    ordered = np.array(block.T, order="C")
    if rows.unit:
        ordered.sort(axis=1)
        cumulative = np.arange(1.0, n + 1)[None]
    else:
        order = ordered.argsort(axis=1)
        ordered, cumulative = np.take_along_axis(ordered, order, axis=1), rows.kept[order].cumsum(axis=1)
    cuts = np.full((width, level_capacity(n_slices, n)), np.inf, dtype=block.dtype)
    n_levels = _cut_columns(ordered, cumulative, n_slices, cuts)
    if n_levels > FEW_LEVELS:
        tables = np.zeros((n_classes, n_levels, width))
        _count_by_search(np.array(block.T, order="C"), rows.kept, classes, cuts, tables)
        return tables
    totals = np.zeros((n_classes, n_levels, width), dtype=block.dtype)
    _count_up_to(block, rows.kept.astype(block.dtype), classes, cuts.T[:n_levels].copy(), totals)
    tables = totals.astype(np.float64)
    tables[:, 1:] -= totals[:, :-1]
    return tables
