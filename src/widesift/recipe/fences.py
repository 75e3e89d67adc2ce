"""Fences, which keep one bad cell from inflating its feature's variance and so hiding the feature.

A feature's *span* runs from the lowest of its classes' first quartiles to the highest of their third
quartiles, so a marker of a small class lies within it. A value far outside the span is capped. Zero never
is: in many assays it means "not detected".
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from widesift._types import Array, Floats, Index, Selector
from widesift.matrix import Matrix, Rows, Table

# A value is far out once it is this many spans outside the span, as in Tukey's outer fences.
FAR_OUT = 3.0
# A cell that holds less than this share of its feature's variance does no harm, however far out it is.
HARMFUL = 0.1
# A feature that is mostly zero has no span to speak of.
LEAST_FILLED = 0.25
# More values than this beyond one fence are a subgroup of the samples, and not mistakes.
MOST_MISTAKES = 3
# Quartiles come from at most this many samples of a class.
MOST_SAMPLES = 2_000


@dataclass(frozen=True, eq=False)
class Fences:
    """The `limits` (2, features) of some `features`, which are in ascending order."""

    features: Index = field(default_factory=lambda: np.zeros(0, np.intp))
    limits: Floats = field(default_factory=lambda: np.zeros((2, 0)))

    def apply(self, table: Table, held: Index) -> Table:
        """Cap the values of a table that has the features `held`. Text is left to the coding."""
        fenced = np.isin(self.features, np.delete(held, list(table.levels)) if table.levels else held)
        if not fenced.any():
            return table
        return table.changed(held.searchsorted(self.features[fenced]), _cap, *self.limits[:, fenced])


def _cap(values: Floats, low: Floats, high: Floats) -> Floats:
    return np.where(values == 0, values, np.minimum(np.maximum(values, low), high))


def find_breaches(table: Table, held: Index, classes: Index, folds: Sequence[Rows]) -> list[Fences]:
    """Each fold's fences for the features in which its own rows have a value far out.

    The first fold must have the rows of all the others. It only shows which features to look at.
    """
    everything = folds[0]

    def summary(block: Matrix, _: Selector) -> Floats:
        return np.vstack([block.block_moments([everything])[0, :2], block.block_extremes(everything)])

    mean, sd, low, high, filled = table.matrix.scan(summary)
    n = everything.total
    reach = max(np.sqrt(HARMFUL * n), min(FAR_OUT, np.sqrt(n / 2)))
    suspect = (np.fmax(high - mean, mean - low) > reach * sd) & (filled >= LEAST_FILLED * n) & (sd > 0)
    suspect[list(table.levels)] = False
    if not suspect.any():
        return [Fences()] * len(folds)
    found = table.matrix.take(suspect.nonzero()[0]).scan(lambda block, _: _limits(block, classes, folds))
    return [Fences(held[suspect][own[2] > 0], own[:2, own[2] > 0]) for own in found]


def learn_fences(matrix: Matrix, features: Index, classes: Index, rows: Rows, breached: Fences) -> Fences:
    """Fences for new samples. They cap the training values of `features` just as the fit did."""
    if not len(features):
        return Fences()

    def visit(block: Matrix, _: Selector) -> Floats:
        (low, high), seen = _outer(*_spans(block, classes, [rows])[0]), block.block_extremes(rows)
        return np.array([np.fmin(low, seen[0]), np.fmax(high, seen[1])])

    limits = matrix.scan(visit)
    _, here, there = np.intersect1d(features, breached.features, return_indices=True)
    limits[:, here] = breached.limits[:, there]
    fenced = np.isfinite(limits[0])
    return Fences(features[fenced], limits[:, fenced])


def _outer(low: Floats, high: Floats) -> Floats:
    margin = np.where(high > low, FAR_OUT * (high - low), np.inf)
    return np.array([np.fmax(low - margin, -np.inf), np.fmin(high + margin, np.inf)])


def _limits(block: Matrix, classes: Index, folds: Sequence[Rows]) -> Floats:
    """Lower limit, upper limit and whether either is breached: (folds, 3, columns).

    A breached fence moves in to the last good value, since a value at the fence would still be an outlier.
    """
    values, out = block.values(), np.zeros((len(folds), 3, block.shape[1]))
    for rows, span, own in zip(folds, _spans(block, classes, folds), out, strict=True):
        own[:2], part = _outer(*span), values[rows.selector]
        below, above = (part < own[0]) & (part != 0), (part > own[1]) & (part != 0)
        for side, beyond, outermost in ((0, below, np.fmin), (1, above, np.fmax)):
            at = beyond.any(axis=0).nonzero()[0]
            is_bad = beyond[:, at] & (beyond[:, at].sum(axis=0) <= MOST_MISTAKES)
            own[side, at] = outermost.reduce(np.where(is_bad, np.nan, part[:, at]))
            own[2, at] += is_bad.any(axis=0)
    return out


def _spans(block: Matrix, classes: Index, folds: Sequence[Rows]) -> Floats:
    """The two ends of each column's span in each fold: (folds, 2, columns)."""
    values, out = block.values(), np.full((len(folds), 2, block.shape[1]), np.nan)
    for rows, own in zip(folds, out, strict=True):
        for k in np.unique(classes[rows.selector]):
            members = Rows(rows.weights * (classes == k)).spaced(MOST_SAMPLES)
            first, third = _quartiles(np.sort(values[members], axis=0))
            own[:] = np.fmin(own[0], first), np.fmax(own[1], third)
    return out


def _quartiles(ordered: Array) -> tuple[Array, Array]:
    """Of sorted columns, in which NaN comes last. Both are values of the column, rounded outwards."""
    last = len(ordered) - 1
    if not np.isnan(ordered[last]).any():
        return ordered[last // 4], ordered[last - last // 4]
    lasts, columns = np.maximum(last - np.isnan(ordered).sum(axis=0), 0), np.arange(ordered.shape[1])
    return ordered[lasts // 4, columns], ordered[lasts - lasts // 4, columns]
