"""Tables of long unweighted columns, in linear time.

A *knot* is a limit, the bit plane of the rows that are at most that limit, and their number. The knots split
a column into intervals. Knots are added until each quantile's interval either holds a single value, or ends
at the quantile and is too light for a level of its own. The cut rule then cuts the intervals, taken
as weighted values, just where it would cut the column, and the planes of the cuts give the tables.

New limits come from interpolation or from a few drawn values. A poor one costs time, never exactness.
A column's folds share its knots, and only count them again.
"""

from typing import Any, NamedTuple

import numpy as np

from widesift._runtime.bitsets import WORD, mark_at_most, mark_within, shared_bits
from widesift._runtime.compiling import flag, integer, kernel, subroutine
from widesift._runtime.simd import copy_row, prefetch
from widesift._runtime.vectors import LANES, aligned, borrowed
from widesift._types import ALL, Array, Floats, Index
from widesift.screening.cut_rule import choose_cuts, level_capacity
from widesift.screening.fold_classes import FoldClasses, Tables
from widesift.screening.kernels.drawing import Sample, draw, empty_sample, value_at
from widesift.screening.kernels.strips import column_strips

# With fewer rows in a fold, or for each cut or class, or with more slices or classes, sorting is quicker.
FEWEST_ROWS, ROWS_PER_CUT, ROWS_PER_CLASS = 1280, 640, 48
MOST_SLICES, MOST_CLASSES = 16, 128
# A cut takes about five knots. A block with a column that needs more than this is left to a sort.
KNOTS_PER_SLICE = 48
# This many words of rows stay in the first cache while they are compared with each new limit.
CACHED_WORDS = 64
# Within WORD ranks of a knot, aiming this far past a quantile leaves it in an interval that is drawn whole.
OVERSHOOT = 12
# This much of the next column is fetched meanwhile. More would push this one out of the second cache.
FETCHED_BYTES = 1 << 17
SETTLED, UNTRIED = 0, 1 << 62


class Knots(NamedTuple):
    """In ascending order. The first limit is minus infinity, and the last the largest finite number."""

    limits: Array
    counts: Index
    slots: Index  # which of `planes` is the knot's
    planes: Array
    column: Array
    ends: Array  # the first limit, the last, and infinity


class Quantiles(NamedTuple):
    """For each quantile. Entry 0 serves to split an interval that holds none."""

    ranks: Index  # or SETTLED
    doubts: Index  # how far its knots were from it before the last interpolation, or UNTRIED
    pivots: Array  # the limits of the next knots, ascending


class Intervals(NamedTuple):
    """Those that are not empty."""

    limits: Array
    counts: Floats
    slots: Index
    cuts: Array


@subroutine
def _is_single(knots: Knots, i: int) -> bool:
    """Whether there is room for only one value in the interval that ends at knot i."""
    return bool(np.nextafter(knots.limits[i], knots.ends[0]) <= knots.limits[i - 1])


@subroutine
def _interpolate(knots: Knots, n_knots: int, i: int, rank: int) -> float:
    """A limit near `rank`, in interval i, on the line through the nearest knot and a neighbour of it."""
    limits, counts, last = knots.limits, knots.counts, n_knots - 1
    down, up = rank - counts[i - 1], counts[i] - rank
    near, side = (i - 1, 1) if (down < up and i > 1) or i == last else (i, -1)
    other, behind = near + side, near - side
    if not 0 < other < last or (
        0 < behind < last and 16 < abs(counts[behind] - counts[near]) < max(down, up) // 2
    ):
        other = behind
    if not 0 < other < last:
        return np.nan
    steps = abs(rank - counts[near])
    steps += OVERSHOOT if steps + 2 * OVERSHOOT <= WORD else 0
    return float(
        limits[near] + (limits[other] - limits[near]) * side * steps / (counts[other] - counts[near])
    )


@subroutine
def _propose(
    knots: Knots, n_knots: int, rows: Array, search: Quantiles, n_slices: int, tied: bool, sample: Sample
) -> tuple[int, bool]:
    """Write pivots for the unsettled quantiles. Return their number, and whether ties have been seen."""
    (limits, counts, slots, planes, column, ends), (ranks, doubts, pivots) = knots, search
    n_pivots = drawn = size = 0
    i = integer(1)
    for j in range(n_slices):
        rank = ranks[j]
        if rank == SETTLED:
            continue
        while counts[i] < rank:
            i += 1
        before, inside, high = rank - 1 - counts[i - 1], counts[i] - counts[i - 1], limits[i]
        light = j > 0 and inside * n_slices <= counts[n_knots - 1]
        if (light and counts[i] == rank) or (tied and _is_single(knots, i)):
            ranks[j] = SETTLED
            continue
        low = max(limits[i - 1], pivots[n_pivots - 1]) if n_pivots else limits[i - 1]
        doubt = inside * (min(before, counts[i] - rank) + 16)
        if inside > WORD and not tied and 3 * doubt // 2 < doubts[j]:
            doubts[j], pivots[n_pivots] = doubt, _interpolate(knots, n_knots, i, rank)
            if low < pivots[n_pivots] < high:
                n_pivots += 1
                continue
        doubts[j] = UNTRIED
        if drawn != i:
            drawn, size = i, draw(column, planes, slots[i - 1], slots[i], rows, inside, sample)
        # A sample's pivot leans to the middle, so that the quantile tends to fall in the smaller part.
        position = before if size == inside else min(1 + before * max(size - 2, 0) // inside, size - 1)
        value, repeated = value_at(sample, position)
        if light and size == inside and value >= low:
            ranks[j] = SETTLED
        elif repeated or value == high:  # set the value apart from those below
            tied, pivots[n_pivots] = tied or repeated, np.nextafter(value, ends[0])
            n_pivots += pivots[n_pivots] > low
        pivots[n_pivots] = value
        n_pivots += low < value < high
    ranks[0] = SETTLED
    return n_pivots, tied


@subroutine
def _add_knots(
    knots: Knots,
    n_knots: int,
    rows: Array,
    pivots: Array,
    n_pivots: int,
    source: Array,
    ahead: int,
    stop: int,
) -> int:
    """Add a knot at each pivot, while fetching some of `source[ahead:stop]`. Return where that got to."""
    limits, counts, slots, planes, column, _ = knots
    n_words = len(column) // WORD
    for start in range(0, n_words, CACHED_WORDS):
        for new in range(n_pivots):
            for w in range(start, min(start + CACHED_WORDS, n_words)):
                mark_at_most((column, w, pivots, new, planes, (n_knots + new) * planes.shape[1]))
                prefetch((source, ahead))
                ahead += WORD // 12  # a column is compared about twelve times
            ahead = min(ahead, stop)
    for new in range(n_pivots):
        i = slot = n_knots + new
        while limits[i - 1] > pivots[new]:
            limits[i], counts[i], slots[i] = limits[i - 1], counts[i - 1], slots[i - 1]
            i -= 1
        limits[i], counts[i], slots[i] = pivots[new], shared_bits((planes, slot, rows, 0, len(rows))), slot
    return ahead


@subroutine
def _list_intervals(knots: Knots, n_knots: int, intervals: Intervals) -> int:
    size = 0
    for i in range(1, n_knots):
        intervals.limits[size], intervals.counts[size] = knots.limits[i], knots.counts[i]
        intervals.slots[size] = knots.slots[i]
        size += knots.counts[i] > knots.counts[i - 1]
    return size


@subroutine
def _mixed_rank(knots: Knots, n_knots: int) -> int:
    """The middle of the fullest interval that may hold several values, or SETTLED if there is none."""
    most, rank = 1, SETTLED
    for i in range(1, n_knots):
        inside = knots.counts[i] - knots.counts[i - 1]
        if inside > most and not _is_single(knots, i):
            most, rank = inside, knots.counts[i] - inside // 2
    return rank


@subroutine
def _read_column(source: Array, start: int, n: int, knots: Knots) -> None:
    """Copy the n values from `start`, and mark the finite ones in plane 1."""
    for w in range(len(knots.column) // WORD):
        row = min(w * WORD, n - WORD)  # the last word overlaps the one before
        for i in range(0, WORD, LANES):
            copy_row((source, start + row + i, knots.column, row + i))
        mark_within((knots.column, w, knots.ends, 1, knots.planes, knots.planes.shape[1]))


@kernel
def _count_columns(
    source: Array,
    step: int,
    n: int,
    members: Array,
    n_slices: Index,
    work: tuple[Knots, Quantiles, Sample, Intervals],
    tables: Floats,
    first: int,
) -> int:
    """Fill `tables[..., first:]`, and return the most levels of any column.

    Return 0 if a column has an infinite value or needs too many knots.
    """
    knots, search, sample, intervals = (
        borrowed(work[0]),
        borrowed(work[1]),
        borrowed(work[2]),
        borrowed(work[3]),
    )
    source, members = borrowed((source, members))
    limits, counts, slots, planes, column, ends = knots
    (n_folds, n_classes, _, _), (capacity, n_words) = tables.shape, planes.shape
    zero, one = integer(0), integer(1)
    most, fetched = one, min(n, FETCHED_BYTES // source.itemsize)
    for c in range(len(n_slices)):
        _read_column(source, c * step, n, knots)
        n_knots, tied, J, ahead = capacity, flag(False), n_slices[c], (c + 1) * step
        for f in range(n_folds):
            rows = members[f]
            if 2 * n_knots > capacity:
                n_knots, limits[0], limits[1], slots[0], slots[1] = one + 1, ends[0], ends[1], 0, 1
            for i in range(n_knots):
                counts[i] = shared_bits((planes, slots[i], rows, 0, n_words))
            total = counts[n_knots - 1]
            if total < shared_bits((rows, 0, rows, 0, n_words)):
                for w in range(len(column) // WORD):
                    mark_within((column, w, ends, 2, planes, n_knots * n_words))
                if shared_bits((planes, n_knots, rows, 0, n_words)) > total:
                    return 0
            for j in range(J):
                search.ranks[j], search.doubts[j] = -(-total * j // J), UNTRIED
            while True:
                n_pivots, tied = _propose(knots, n_knots, rows, search, J, tied, sample)
                if n_knots + n_pivots >= capacity:
                    return 0
                if n_pivots:
                    ahead = _add_knots(
                        knots, n_knots, rows, search.pivots, n_pivots, source, ahead, (c + 1) * step + fetched
                    )
                    n_knots += n_pivots
                    continue
                # The rule takes up to J intervals for as many distinct values, so they have to be.
                size = _list_intervals(knots, n_knots, intervals)
                rank = SETTLED if size > J else _mixed_rank(knots, n_knots)
                if rank == SETTLED:
                    break
                for j in range(J):
                    search.ranks[j] = SETTLED if j else rank
            n_levels = choose_cuts(intervals.limits, zero, one, intervals.counts, size, J, intervals.cuts)
            most, i = max(most, n_levels), 0
            for level in range(n_levels):
                while intervals.limits[i] < intervals.cuts[level]:
                    i += 1
                intervals.slots[level] = intervals.slots[i]
            for k in range(n_classes):
                below, own = 0, n_folds + f * n_classes + k
                for level in range(n_levels):
                    up_to = shared_bits((planes, intervals.slots[level], members, own, n_words))
                    tables[f, k, level, first + c], below = up_to - below, up_to
    return most


def _suits(folds: FoldClasses, n_slices: Index) -> bool:
    most, n_classes = int(n_slices.max()), folds.n_classes
    # Every row is compared, also those that a fold leaves out.
    fewest = max(FEWEST_ROWS, ROWS_PER_CUT * (most - 1), ROWS_PER_CLASS * n_classes, len(folds.classes) // 3)
    return (
        most <= MOST_SLICES
        and n_classes <= MOST_CLASSES
        and all(rows.unit and len(rows) >= fewest for rows in folds.rows)
    )


def _workspace(n: int, n_words: int, n_slices: int, dtype: Any) -> tuple[Knots, Quantiles, Sample, Intervals]:
    capacity, used = KNOTS_PER_SLICE * n_slices, -(-n // WORD)
    # What lies past the last row is never set, and no fold has those bits.
    column, planes = aligned((used * WORD,), dtype), aligned((capacity, n_words), np.uint64)
    planes[0] = 0
    values, numbers = np.empty((4, capacity), dtype), np.empty((5, capacity), np.intp)
    ends = np.array([-np.inf, np.finfo(dtype).max, np.inf], dtype)
    return (
        Knots(values[0], numbers[0], numbers[1], planes, column, ends),
        Quantiles(numbers[2], numbers[3], values[1]),
        empty_sample(used, dtype),
        Intervals(values[2], np.empty(capacity), numbers[4], values[3]),
    )


def search_quantiles(values: Array, folds: FoldClasses, n_slices: Index) -> Tables:
    """Serves a block of long unweighted columns, unless one is infinite or needs too many knots."""
    if not _suits(folds, n_slices):
        return
    dtype = np.float32 if np.can_cast(values.dtype, np.float32) else np.float64
    (n, width), members, n_levels = values.shape, folds.planes, 1
    work = _workspace(n, members.shape[1], int(n_slices.max()), dtype)
    tables = np.zeros((len(folds.rows), folds.n_classes, level_capacity(n_slices, n), width))
    for span, source, step in column_strips(values, dtype):
        if not (most := _count_columns(source, step, n, members, n_slices[span], work, tables, span.start)):
            return
        n_levels = max(n_levels, most)
    yield ALL, tables[:, :, :n_levels]
