"""The score of "Adjusted Pearson Chi-Square feature screening for multi-classification"."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from widesift._types import Floats, Index, Mask
from widesift.matrix import Rows, Table

# Scores are ranked at this many bits, so that rounding never decides between equal tables.
RANK_BITS = 36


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

    @cached_property
    def log_pvalues(self) -> Floats:
        return log_chi_square_tail(self.chi_square, np.maximum(self.degrees, 1))


def associate(
    table: Table, classes: Index, folds: Sequence[Rows], n_slices: int = 4, categorical: Mask | None = None
) -> list[Association]:
    """Test every feature in each fold, from one pass over the table."""
    slices = np.full(table.shape[1], n_slices, dtype=np.intp)
    if categorical is not None:  # with as many slices as values, each value is a level
        slices[categorical] = max(len(table), 2)
    for feature, levels in table.levels.items():
        slices[feature] = max(len(levels), 2)
    results = table.matrix.tabulate(folds, classes, slices, pearson)
    return [
        Association(chi_square, n_levels.astype(np.intp), degrees.astype(np.intp), rows.total)
        for rows, (chi_square, n_levels, degrees) in zip(folds, results, strict=True)
    ]


def pearson(tables: Floats) -> Floats:
    """χ², the non-empty levels and the degrees of freedom of tables (classes, levels, features)."""
    by_class, by_level = tables.sum(axis=1), tables.sum(axis=0)
    n_classes, n_levels = (by_class > 0).sum(axis=0), (by_level > 0).sum(axis=0)
    degrees = np.maximum(n_classes - 1, 0) * np.maximum(n_levels - 1, 0)
    total = by_level.sum(axis=0)
    # Scaled by the total, observed minus expected is exact for integer counts.
    expected = by_class[:, None] * by_level
    excess = tables * total - expected
    excess *= excess
    excess /= np.maximum(expected, 1e-300, out=expected)
    chi_square = excess.sum(axis=(0, 1)) / np.maximum(total, 1e-300)
    return np.array([np.where(degrees > 0, chi_square, 0.0), n_levels, degrees])


def rank(scores: Floats) -> Index:
    """Features from best to worst. Ties go to the earlier column."""
    fraction, exponent = np.frexp(scores)
    return np.argsort(-np.ldexp(np.round(np.ldexp(fraction, RANK_BITS)), exponent - RANK_BITS), kind="stable")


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
