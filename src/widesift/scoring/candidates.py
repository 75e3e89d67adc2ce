"""Which columns the next pool holds, and how the solutions so far move to it."""

import math
from collections.abc import Sequence

import numpy as np

from widesift._runtime.compiling import kernel
from widesift._types import Floats, Index
from widesift.scoring.certificate import FullPass
from widesift.scoring.solvers.alpha_solver import Point, reach
from widesift.scoring.solvers.pools import Pool

# The pool takes the columns whose gradient is predicted to come within this fraction of the threshold,
# over √q since a norm of more responses wanders less, ...
POOL_MARGIN = 0.15
# ... up to this many, or twice the active ones, beside those. Dense columns are cheap, so each time that
# a pool of them falls short the limit doubles, up to this factor.
POOL_FLOOR, MOST_GROWTH = 300, 4
# Each addition to a Gram matrix reads all its columns again, so past this share of them it takes the rest.
NEARLY_ALL = 0.7


def forecast(before: FullPass, last: FullPass, shift: float) -> Floats:
    """What each column's gradient norm over nα is likely to reach at nα = `shift`."""
    return _nearness(before.pull, last.pull, reach(before.shift, last.shift, shift), last.shift, shift)


def likely_columns(urgency: Floats, q: int, growth: int) -> Index:
    """The columns of infinite urgency and the most urgent others, in that order, so the idle lie together."""
    columns = (urgency > 1 - POOL_MARGIN / math.sqrt(q)).nonzero()[0]
    keys = -urgency[columns]
    held = int(np.count_nonzero(keys == -np.inf))
    room = held + growth * max(POOL_FLOOR, 2 * held)
    if len(columns) > room:
        best = np.sort(keys.argpartition(room)[:room])
        columns, keys = columns[best], keys[best]
    return columns[keys.argsort(kind="stable")]


def gram_columns(held: Index, wanted: Index, price: Floats, n_rows: int) -> Index:
    """A Gram matrix's entries are dear, so it keeps the columns that it has `held`, in their places."""
    usable = (price < np.inf).nonzero()[0]
    if NEARLY_ALL * len(usable) < len(wanted) and len(usable) < n_rows:
        wanted = usable
    return np.concatenate([held, np.setdiff1d(wanted, held)])


def moved(points: Sequence[Point], origins: Index, pool: Pool, same_form: bool) -> list[Point]:
    """The points on a new pool, whose columns were at `origins` in the old one, or at -1 if they are new."""
    coefs, gradients = np.zeros((2, len(points), len(origins), points[0].B.shape[1]))
    for point, B, gradient in zip(points, coefs, gradients, strict=True):
        _carry(point.B, point.gradient, origins, B, gradient)
    # The residuals stay as they are, so only the entrants' gradients are unknown. But those from a Gram
    # matrix are less precise, and do not carry over to another form.
    entrants = (origins < 0).nonzero()[0] if same_form else np.arange(len(origins))
    if len(entrants):
        gradients[:, entrants] = pool.gradients(coefs, entrants)
    return [
        Point(point.shift, coefs[i], gradients[i], point.rss, point.gap) for i, point in enumerate(points)
    ]


@kernel
def _nearness(before: Floats, last: Floats, reach: float, last_shift: float, shift: float) -> Floats:
    """Each gradient's norm over nα, as it is or as a line predicts it, whichever is larger."""
    out = np.empty(len(last))
    for j in range(len(last)):
        out[j] = max((last[j] + reach * (last[j] - before[j])) / shift, last[j] / last_shift)
    return out


@kernel
def _carry(B: Floats, gradient: Floats, origins: Index, to_B: Floats, to_gradient: Floats) -> None:
    """Copy each row from its origin, unless that is negative."""
    for j in range(len(origins)):
        for k in range(B.shape[1] if origins[j] >= 0 else 0):
            to_B[j, k], to_gradient[j, k] = B[origins[j], k], gradient[origins[j], k]
