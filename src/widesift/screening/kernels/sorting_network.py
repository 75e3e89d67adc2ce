"""Tables of unweighted dense columns, sorted sixteen at a time by a sorting network."""

from functools import lru_cache

import numpy as np

from widesift._runtime.compiling import flag, integer, kernel
from widesift._runtime.simd import (
    CUTS,
    RUN,
    copy_row,
    count_up_to,
    merge_runs,
    merging_pairs,
    prefetch,
    sort_run,
)
from widesift._runtime.vectors import LANES, aligned, borrowed, load, store
from widesift._types import ALL, Array, Floats, Index
from widesift.screening.cut_rule import bisect, choose_cuts, level_capacity, refuse_infinity
from widesift.screening.fold_classes import FoldClasses, Tables
from widesift.screening.kernels.strips import row_strips

# A network takes n log² n steps. Up to here, its list and its tiles take some tens of megabytes at most.
MOST_ROWS = 1 << 17
# Up to this many levels, comparing every value with every cut beats a binary search.
MOST_LEVELS = 32
# This many runs fit in the first cache.
CACHED_RUNS = 32


@lru_cache(maxsize=8)
def _network(n_runs: int) -> Array:
    """The pairs of runs that Batcher's odd-even merge sort compares, as offsets into a tile."""
    levels = [merging_pairs(n_runs, level) for level in range((n_runs - 1).bit_length() or 1)]
    pairs = np.concatenate(levels, axis=1)
    # Finishing each part before the next keeps it in the cache.
    ends = np.concatenate([p[0] | max(2 << level, CACHED_RUNS) - 1 for level, p in enumerate(levels)])
    return np.ascontiguousarray((pairs.T[ends.argsort(kind="stable")] * (RUN * LANES)), np.uint32)


@kernel
def _count_tiles(
    source: Array,
    offsets: Index,
    class_starts: Index,
    network: Array,
    cumulative: Floats,
    n_slices: Index,
    tile: Array,
    ordered: Array,
    cuts: Array,
    counts: Floats,
    tables: Floats,
    column: int,
) -> tuple[int, bool]:
    """Fill `tables[:, :, column:]` from the rows at `offsets`.

    Return the most levels of any column, and whether every value was finite.
    """
    ordered, cumulative, cuts = borrowed((ordered, cumulative, cuts))
    n, width, most = len(offsets), len(n_slices), integer(1)
    n_classes, capacity, stride = tables.shape
    step, no, finite = integer(LANES), flag(False), True
    for i in range(n * LANES, len(tile)):
        tile[i] = np.nan
    for start in range(0, width, LANES):
        if start + LANES > width >= LANES:  # the last tile overlaps the one before
            start = width - LANES
        lanes = LANES if width >= LANES else width
        for i in range(n):
            copy_row((source, offsets[i] + start, tile, i * LANES))
        for at in range(0, n * LANES, RUN * LANES):
            sort_run((tile, ordered, at))
        for pair in range(len(network)):
            i = pair + n - len(network) if len(network) > n else pair
            if 0 <= i < n:  # the next tile arrives during the last merges
                prefetch((source, offsets[i] + start + 2 * LANES - 1))
                prefetch((source, offsets[i] + start + LANES + LANES // 2 - 1))
            merge_runs((ordered, network[pair, 0], network[pair, 1]))
        for i in range(len(cuts)):
            cuts[i] = np.inf
        n_levels = integer(1)
        for lane in range(lanes):
            present, top = n, cuts[-1]
            if ordered[(n - 1) * LANES + lane] == top:
                present = bisect(ordered, lane, step, integer(0), n, top, no)
            finite &= present == n and ordered[lane] > -top
            count = choose_cuts(ordered, lane, step, cumulative, present, n_slices[start + lane], cuts)
            for level in range(count, capacity):
                cuts[level * LANES + lane] = top
            n_levels = count if count > n_levels else n_levels
        most = n_levels if n_levels > most else most
        for k in range(n_classes):
            for level in range(0, n_levels, CUTS):
                count_up_to((tile, class_starts[k], class_starts[k + 1], cuts, level * LANES, counts))
            below = load(counts, 0, 0)
            for level in range(n_levels):
                up_to = load(counts, level * LANES, LANES)
                store(tables, (k * capacity + level) * stride + column + start, lanes, up_to - below)
                below = up_to
    return most, finite


def sort_by_network(values: Array, folds: FoldClasses, n_slices: Index) -> Tables:
    """Serves a block of unweighted columns with few slices."""
    if 2 * n_slices.max() - 1 > MOST_LEVELS or not all(r.unit and len(r) <= MOST_ROWS for r in folds.rows):
        return
    # float32 halves the work, and is exact for narrow types.
    dtype = np.float32 if np.can_cast(values.dtype, np.float32) else np.float64
    n = max(map(len, folds.rows))
    capacity, cumulative = level_capacity(n_slices, MOST_LEVELS), np.arange(1.0, n + 1)
    tile, ordered = aligned((2, -(-n // RUN) * RUN * LANES), dtype)
    cuts, counts = np.empty((capacity + CUTS) * LANES, dtype), np.empty((capacity + CUTS) * LANES)
    tables = np.zeros((len(folds.rows), folds.n_classes, capacity, values.shape[1]))
    n_levels, all_finite = 1, True
    for span, source, step in row_strips(values, dtype):
        for (order, starts), out in zip(folds.by_class, tables, strict=True):
            plan = order * step, starts, _network(-(-len(order) // RUN)), cumulative, n_slices[span]
            most, finite = _count_tiles(source, *plan, tile, ordered, cuts, counts, out, span.start)
            n_levels, all_finite = max(n_levels, most), all_finite and finite
    if not all_finite:
        refuse_infinity(values)
    yield ALL, tables[:, :, :n_levels]
