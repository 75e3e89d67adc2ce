"""The score of "Adjusted Pearson Chi-Square feature screening for multi-classification"."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from widesift._runtime.compiling import kernel
from widesift._types import Floats, Index, Mask
from widesift.matrix import Rows, Table
from widesift.screening.counts import tabulate
from widesift.screening.fold_classes import FoldClasses

# Scores are ranked at this many bits, so that rounding never decides between equal tables.
RANK_BITS = 36
STATISTICS = ("adjusted", "pearson", "pvalue")


@dataclass(frozen=True)
class Association:
    """Pearson's test of each feature's class-by-level table."""

    chi_square: Floats
    n_levels: Index
    degrees: Index
    n: float

    @cached_property
    def adjusted(self) -> Floats:
        """Δ / log J, where Δ = χ²/n. A feature with one level has χ² = 0."""
        return self.chi_square / self.n / np.log(np.maximum(self.n_levels, 2))

    def scores(self, statistic: str) -> Floats:
        """The adjusted score, the Δ of Huang, Li and Wang, or their p-value as -log p. Larger is better."""
        if statistic == "pvalue":
            return np.abs(self.log_pvalues)
        return self.adjusted if statistic == "adjusted" else self.chi_square / self.n

    @cached_property
    def log_pvalues(self) -> Floats:
        return log_chi_square_tail(self.chi_square, np.maximum(self.degrees, 1))


def associate(
    table: Table,
    classes: Index,
    folds: Sequence[Rows],
    n_slices: int | Index = 4,
    categorical: Mask | None = None,
) -> list[Association]:
    """Test every feature in each fold, from one pass over the table."""
    slices = np.full(table.shape[1], n_slices, dtype=np.intp)
    if categorical is not None:  # with as many slices as values, each value is a level
        slices[categorical] = max(len(table), 2)
    for feature, levels in table.levels.items():
        slices[feature] = max(len(levels), 2)
    results = tabulate(table.matrix, FoldClasses(folds, classes), slices, pearson)
    return [
        Association(chi_square, n_levels.astype(np.intp), degrees.astype(np.intp), rows.total)
        for rows, (chi_square, n_levels, degrees) in zip(folds, results, strict=True)
    ]


def pearson(tables: Floats) -> Floats:
    """χ², the non-empty levels and the degrees of freedom of tables (classes, levels, features)."""
    n_classes, n_levels, width = tables.shape
    out = np.zeros((3, width))
    _pearson(np.ascontiguousarray(tables), np.zeros((n_classes + n_levels + 1, width)), out)
    return out


@kernel
def _pearson(tables: Floats, margins: Floats, out: Floats) -> None:
    # Each inner loop runs over the features, so a table's terms are always added in the same order.
    n_classes, n_levels, width = tables.shape
    last = n_classes + n_levels
    for k in range(n_classes):
        for level in range(n_levels):
            for j in range(width):
                margins[k, j] += tables[k, level, j]
            for j in range(width):
                margins[n_classes + level, j] += tables[k, level, j]
        for j in range(width):
            margins[last, j] += margins[k, j]
            out[2, j] += 1.0 if margins[k, j] > 0 else 0.0
    for level in range(n_levels):
        for j in range(width):
            out[1, j] += 1.0 if margins[n_classes + level, j] > 0 else 0.0
        for k in range(n_classes):
            for j in range(width):
                # Scaled by the total, observed minus expected is exact for integer counts.
                expected = margins[k, j] * margins[n_classes + level, j]
                excess = tables[k, level, j] * margins[last, j] - expected
                out[0, j] += excess * excess / expected if expected > 0 else 0.0
    for j in range(width):
        tested = (out[1, j] > 1) & (out[2, j] > 1)
        out[0, j] = out[0, j] / margins[last, j] if tested else 0.0
        out[2, j] = (out[1, j] - 1) * (out[2, j] - 1) if tested else 0.0


def rank(scores: Floats, count: int | None = None) -> Index:
    """The `count` best features, or all of them, from best to worst. Ties go to the earlier column."""
    if count is not None and 0 < count < len(scores):
        least = np.partition(scores, -count)[-count]
        near = (scores >= least - abs(least) * 2.0 ** (2 - RANK_BITS)).nonzero()[0]
        return np.asarray(near[rank(scores[near])[:count]])
    fraction, exponent = np.frexp(scores)
    rounded = np.ldexp(np.round(np.ldexp(fraction, RANK_BITS)), exponent - RANK_BITS)
    return np.argsort(-rounded, kind="stable")[:count]


def log_chi_square_tail(statistic: Floats, degrees: Index) -> Floats:
    """log P(χ² > statistic), also where the probability itself underflows."""
    a, x = degrees / 2, statistic / 2
    tail = special.gammaincc(a, x)
    far = tail < 1e-280
    result: Floats = np.log(np.where(far, 1.0, tail))
    a, x = a[far], x[far]
    # Legendre's continued fraction for Γ(a, x), which this far out settles within a few terms.
    fraction = np.zeros_like(x)
    for k in range(40, 0, -1):
        fraction = k * (a - k) / (x - a + 2 * k + 1 + fraction)
    result[far] = a * np.log(x) - x - special.gammaln(a) - np.log(x - a + 1 + fraction)
    return result
