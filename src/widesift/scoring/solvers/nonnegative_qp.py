"""The Newton step: minimise a quadratic over x ≥ 0 by an active-set method.

The Cholesky factor of the positive variables is updated as they come and go, and kept for the next step.
Each iteration lowers the quadratic, so a step that is cut short is still a descent direction.
"""

import numpy as np

from widesift._runtime.blas import LOWER, PLAIN, TRANSPOSED, fortran
from widesift._runtime.compiling import subroutine
from widesift._types import Floats, Index

# Added to the unit diagonal. Along a singular direction the step then runs to the nearest bound.
DAMPING = 1e-10


@subroutine
def free_variables(x: Floats, ratio: Floats, near: float) -> tuple[Index, int]:
    """Those that are positive or whose `ratio` is above `near`, and how many want to be positive (above 1).

    Those most likely to stay positive come first, since a late row is cheap to drop from a factor.
    """
    free, keys = np.empty(len(x), np.intp), np.empty(len(x))
    count = positive = 0
    for j in range(len(x)):
        if x[j] > 0 or ratio[j] > near:
            key, place = x[j] if x[j] > 0 else -1 / ratio[j], count
            while place > 0 and keys[place - 1] < key:
                keys[place], free[place] = keys[place - 1], free[place - 1]
                place -= 1
            keys[place], free[place] = key, j
            count += 1
            positive += key > -1
    return free[:count], positive


@subroutine
def factorise(H: Floats, count: int, factor: Floats, members: Index) -> int:
    """Factor the first `count` variables, or as many of them as rounding allows, and return how many."""
    size, status = len(H), np.ones(1, np.int32)
    while count > 0 and status[0] != 0:
        for i in range(count):
            members[i] = i
            source, target = H[i], factor[i]
            for j in range(count):
                target[j] = source[j]
        fortran("dpotrf", (LOWER, count, factor, size, status))
        if status[0] != 0:
            count = status[0] - 1
    return count


@subroutine
def _remove(factor: Floats, members: Index, count: int, position: int) -> None:
    for i in range(count):
        row = factor[i]
        for j in range(max(position, i - 1), count - 1):
            row[j] = row[j + 1]
    for i in range(position, count - 1):  # Givens rotations make it triangular again
        members[i] = members[i + 1]
        upper, lower = factor[i, i : count - 1], factor[i + 1, i : count - 1]
        length = np.sqrt(upper[0] * upper[0] + lower[0] * lower[0])
        cos, sin = upper[0] / length, lower[0] / length
        for j in range(len(upper)):
            upper[j], lower[j] = cos * upper[j] + sin * lower[j], cos * lower[j] - sin * upper[j]


@subroutine
def minimise(H: Floats, slope: Floats, x: Floats, factor: Floats, members: Index, count: int) -> int:
    """Move x in place to the minimum, given the Hessian H (unit diagonal) and the gradient `slope` at x.

    `factor` is that of H on `members[:count]`. Both are updated, and the new count is returned.
    """
    size = len(H)
    step, outside = np.empty(size), np.empty(size)
    enough = 0.0
    for j in range(size):
        outside[j] = 1.0
        if x[j] > 0 or slope[j] < 0:
            enough = max(enough, 1e-6 * abs(slope[j]))
    for i in range(count):
        outside[members[i]] = 0.0
    for _ in range(4 * size + 20):
        for i in range(count):
            step[i] = -slope[members[i]]
        fortran("dtrsv", (LOWER, PLAIN, PLAIN, count, factor, size, step, 1))
        fortran("dtrsv", (LOWER, TRANSPOSED, PLAIN, count, factor, size, step, 1))
        length, blocker = 1.0, -1
        for i in range(count):
            if step[i] < 0 and x[members[i]] + length * step[i] <= 0:
                length, blocker = -x[members[i]] / step[i], i
        for i in range(count):
            x[members[i]] = max(x[members[i]] + length * step[i], 0.0)
            slope[members[i]] *= 1 - length
        entering, steepest = -1, enough
        for j in range(size):
            if outside[j] and length > 0:
                change, row = 0.0, H[j]
                for i in range(count):
                    change += row[np.uint64(members[i])] * step[i]
                slope[j] += length * change
                if -slope[j] > steepest or (x[j] > 0 and slope[j] > steepest):
                    entering, steepest = j, abs(slope[j])
        if blocker >= 0:
            x[members[blocker]] = 0.0
            for i in range(count - 1, -1, -1):
                if x[members[i]] == 0 and step[i] < 0:
                    outside[members[i]] = 1.0
                    _remove(factor, members, count, i)
                    count -= 1
        elif entering >= 0:
            for i in range(count):
                step[i] = H[entering, members[i]]
            fortran("dtrsv", (LOWER, PLAIN, PLAIN, count, factor, size, step, 1))
            pivot = H[entering, entering]
            for i in range(count):
                factor[i, count] = step[i]
                pivot -= step[i] * step[i]
            factor[count, count] = np.sqrt(max(pivot, DAMPING))
            members[count], outside[entering] = entering, 0.0
            count += 1
        else:
            break
    return count
