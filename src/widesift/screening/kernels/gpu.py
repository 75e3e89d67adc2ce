"""The screen's counts on a GPU, by the cut rule but with no sorting.

Values become integer keys of the same order. A block of threads takes one column in one fold, finds its
quantiles a byte at a time from histograms, and counts the levels. Sums are of integers, and so exact.
"""

import warnings
from functools import cache
from typing import Any

import cupy
import numpy as np
from cupyx import jit

from widesift._types import Index
from widesift.matrix.forms.device import DeviceValues
from widesift.screening.cut_rule import refuse_infinity
from widesift.screening.fold_classes import FoldClasses, Tables

THREADS, BINS, MOST_SLICES = 256, 256, 12
# The threads' shared counters hold a histogram for each quantile, and then the table.
COUNTERS = BINS * MOST_SLICES
NO_ROW = -1


def count_on_gpu(block: DeviceValues, folds: FoldClasses, n_slices: Index) -> Tables:
    """Serves the columns that have few levels, if the weights are whole numbers."""
    whole = all(r.total < 2**31 and (r.unit or (r.kept == np.floor(r.kept)).all()) for r in folds.rows)
    served = (n_slices <= min(MOST_SLICES, COUNTERS // (2 * folds.n_classes))).nonzero()[0]
    if whole and len(served):
        with block.working():
            part = block if len(served) == len(n_slices) else block.take(served)
            tables = cupy.asnumpy(_count_levels(part.values(), folds, n_slices[served]), order="C")
        yield served, (fold.astype(np.float64) for fold in tables)


def _count_levels(values: Any, folds: FoldClasses, n_slices: Index) -> Any:
    """Counts (folds, classes, levels, columns) of a CuPy array."""
    refuse_infinity(values)
    real, key = (np.float32, np.int32) if np.can_cast(values.dtype, np.float32) else (np.float64, np.int64)
    columns = cupy.ascontiguousarray(values.T, real)
    keys = _ordered(columns, columns.view(key), key(np.iinfo(key).max))
    weights = cupy.asarray(np.array([rows.weights for rows in folds.rows], np.int32))
    shape = len(weights), folds.n_classes, 2 * int(n_slices.max()) - 1, len(keys)
    tables, n_levels = cupy.zeros(shape, np.int32), cupy.ones(1, np.int32)
    classes, slices = (cupy.asarray(each.astype(np.int32)) for each in (folds.classes, n_slices))
    _kernel(key)((len(keys) * len(weights),), (THREADS,), (keys, weights, classes, slices, tables, n_levels))
    return tables[:, :, : int(n_levels[0])]


@cupy.fuse()  # type: ignore[untyped-decorator]
def _ordered(values: Any, bits: Any, largest: Any) -> Any:
    """Integers in the order of the floats that have these bits. Both zeros are 0, and NaN is the largest."""
    return cupy.where(values == values, cupy.where(bits < 0, -(bits & largest), bits), largest)


@cache
def _kernel(key_type: Any) -> Any:
    """CuPy translates this Python to CUDA. A variable keeps the type that it is first given."""
    lowest, missing = key_type(np.iinfo(key_type).min), key_type(np.iinfo(key_type).max)
    top_shift = np.iinfo(key_type).bits - 8

    def count(keys: Any, weights: Any, classes: Any, n_slices: Any, tables: Any, most_levels: Any) -> None:
        me, team = np.int32(jit.threadIdx.x), np.int32(jit.blockDim.x)
        column, fold = np.int32(jit.blockIdx.x // len(weights)), np.int32(jit.blockIdx.x % len(weights))
        own, weight, n, slices = keys[column], weights[fold], np.int32(keys.shape[1]), n_slices[column]
        counters = jit.shared_memory(np.int32, COUNTERS)
        firsts = jit.shared_memory(np.int32, MOST_SLICES + 1)  # a row for each distinct value
        prefixes = jit.shared_memory(key_type, MOST_SLICES)  # the known bytes of each quantile
        digits = jit.shared_memory(key_type, MOST_SLICES)
        ranks = jit.shared_memory(np.int32, MOST_SLICES)  # its place among the values with those bytes
        ties = jit.shared_memory(np.int32, MOST_SLICES)  # their weight
        cuts = jit.shared_memory(key_type, 2 * MOST_SLICES)  # the upper ends of all the levels but the last
        totals = jit.shared_memory(np.int32, 2)  # the weight that is not missing, and the number of cuts
        for j in range(me, MOST_SLICES + 1, team):
            firsts[j] = NO_ROW
        for j in range(me, MOST_SLICES, team):
            prefixes[j] = lowest
        jit.syncthreads()

        for i in range(me, n, team):
            if firsts[slices] != NO_ROW:
                break
            if weight[i] > 0 and own[i] != missing:
                for j in range(slices + 1):
                    row = firsts[j]
                    if row == NO_ROW:
                        row = jit.atomic_cas(firsts, j, NO_ROW, i)
                    if row == NO_ROW or own[row] == own[i]:
                        break
        jit.syncthreads()

        if firsts[slices] == NO_ROW:  # each value is a level
            if me == 0:
                found = np.int32(me)
                while firsts[found] != NO_ROW:
                    key, place = own[firsts[found]], found
                    while place > 0 and cuts[place - 1] > key:
                        cuts[place] = cuts[place - 1]
                        place -= 1
                    cuts[place] = key
                    found += 1
                totals[1] = max(found - 1, 0)
        else:
            for shift in range(top_shift, -1, -8):
                for j in range(me, BINS * (slices - 1), team):
                    counters[j] = 0
                jit.syncthreads()
                for i in range(me, n, team):
                    key = own[i]
                    if weight[i] > 0 and key != missing:
                        for j in range(slices - 1):  # quantiles with one prefix share the first's histogram
                            rest = (key ^ prefixes[j]) >> shift
                            if shift == top_shift or rest >> 8 == 0:
                                jit.atomic_add(counters, BINS * j + np.int32(rest & 255), weight[i])
                                break
                jit.syncthreads()
                for j in range(me, slices - 1, team):
                    shared = j
                    while shared > 0 and prefixes[shared - 1] == prefixes[j]:
                        shared -= 1
                    at, rank = BINS * shared, ranks[j]
                    if shift == top_shift:
                        total = counters[at]
                        for digit in range(1, BINS):
                            total += counters[at + digit]
                        rank, totals[0] = np.int32((np.int64(total) * (j + 1) + slices - 1) // slices), total
                    while counters[at] < rank:
                        rank -= counters[at]
                        at += 1
                    digits[j], ranks[j], ties[j] = at - BINS * shared, rank, counters[at]
                jit.syncthreads()
                for j in range(me, slices - 1, team):
                    prefixes[j] ^= digits[j] << shift
            jit.syncthreads()
            if me == 0:
                found = np.int32(me)
                for j in range(slices - 1):
                    if j == 0 or prefixes[j] != prefixes[j - 1]:
                        if np.int64(ties[j]) * slices > totals[0]:
                            cuts[found] = prefixes[j] - 1
                            found += 1
                        cuts[found] = prefixes[j]
                        found += 1
                totals[1] = found
        jit.syncthreads()

        n_levels = totals[1] + 1
        n_counts = np.int32(tables.shape[1]) * n_levels
        for j in range(me, n_counts, team):
            counters[j] = 0
        jit.syncthreads()
        for i in range(me, n, team):
            key = own[i]
            if weight[i] > 0 and key != missing:
                at = classes[i] * n_levels
                for j in range(n_levels - 1):
                    at += np.int32(key > cuts[j])
                jit.atomic_add(counters, at, weight[i])
        jit.syncthreads()
        for j in range(me, n_counts, team):
            tables[fold, j // n_levels, j % n_levels, column] = counters[j]
        if me == 0:
            jit.atomic_max(most_levels, 0, n_levels)

    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # it is marked as experimental
        return jit.rawkernel()(count)
