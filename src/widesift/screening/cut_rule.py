"""The cut rule: the one definition of a column's levels.

For J slices, a column with at most J distinct values keeps them as its levels. Any other is cut into
right-closed slices at the order statistics ⌈nj/J⌉, and a value that more than n/J samples share gets a level
of its own. Missing values are left out.

Every kernel that looks for cuts calls `choose_cuts`, except the GPU's, which cannot call compiled host code.
"""

import numpy as np

from widesift._runtime.compiling import flag, integer, subroutine
from widesift._types import Array, Floats, Index

# Sums of fractional weights that should be equal differ by rounding. Integer sums are exact.
SLACK = 1e-13
# Up to this many levels, comparing with every cut beats a binary search.
FEW_LEVELS = 8


def refuse_infinity(values: Array) -> None:
    """Counting finds infinite values on the way, which spares the screen a pass to look for them."""
    if np.isinf(values).any():
        raise FloatingPointError("X contains infinity")


def level_capacity(n_slices: Index, n_rows: int) -> int:
    return max(1, min(2 * int(n_slices.max(initial=1)) - 1, n_rows))


@subroutine
def bisect(values: Array, first: int, step: int, low: int, high: int, target: float, inclusive: bool) -> int:
    """The first position in [low, high) whose value is above `target` (or equal, unless `inclusive`).

    Position i holds `values[first + step * i]`.
    """
    while low < high:
        middle = (low + high) >> 1
        value = values[np.uint64(first + step * middle)]
        if value < target or (inclusive and value == target):
            low = middle + 1
        else:
            high = middle
    return low


@subroutine
def choose_cuts(
    ordered: Array, first: int, step: int, cumulative: Floats, n: int, n_slices: int, cuts: Array
) -> int:
    """Write the upper end of each level to `cuts[first::step]`, and return their number.

    `ordered[first::step][:n]` are the column's values, ascending, and `cumulative` their running weight.
    """
    zero, yes, no = integer(0), flag(True), flag(False)
    count = position = zero
    while position < n and count < n_slices:
        value = cuts[first + step * count] = ordered[first + step * position]
        count += 1
        position += 1
        if position < n and ordered[first + step * position] == value:
            position = bisect(ordered, first, step, position, n, value, yes)
    if position == n:
        return count

    share = cumulative[n - 1] / n_slices
    count = end = zero
    for j in range(1, n_slices):
        target = share * j * (1 - SLACK)
        position = int(target) if target < n else n - 1  # right for unit weights
        if cumulative[position] < target or (position > 0 and cumulative[position - 1] >= target):
            position = bisect(cumulative, zero, zero + 1, zero, n - 1, target, no)
        if position < end:
            continue
        value, start, stop = ordered[first + step * position], position, position + 1
        if start > end and ordered[first + step * (start - 1)] == value:
            start = bisect(ordered, first, step, end, start, value, no)
        if stop < n and ordered[first + step * stop] == value:
            stop = bisect(ordered, first, step, stop, n, value, yes)
        if start > end and cumulative[stop - 1] - cumulative[start - 1] > share * (1 + SLACK):
            cuts[first + step * count] = ordered[first + step * (start - 1)]
            count += 1
        cuts[first + step * count] = value
        count, end = count + 1, stop
    if end < n:
        cuts[first + step * count] = ordered[first + step * (n - 1)]
        count += 1
    return count


@subroutine
def level_of(value: float, cuts: Floats, first: int, n_levels: int) -> int:
    """The level of `value` among `cuts[first:][:n_levels]`."""
    if n_levels > FEW_LEVELS:
        return bisect(cuts, first, integer(1), integer(0), n_levels, value, flag(False))
    level = 0
    for i in range(first, first + n_levels - 1):
        level += value > cuts[np.uint64(i)]
    return level
