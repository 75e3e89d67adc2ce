"""Genotypes that stay packed, usually in a mapped file."""

from collections.abc import Sequence

import numpy as np

from widesift._types import ALL, Array, Floats, Index, Selector
from widesift.matrix.base import Matrix
from widesift.matrix.forms.calls import PackedCalls
from widesift.matrix.rows import Rows


class Packed(Matrix):
    """The `samples` of `octets[sites]`, which are read only when their values are asked for."""

    form_cells = 1 << 26  # which take some milliseconds to count

    def __init__(self, octets: Array, samples: Index, sites: Index | None = None) -> None:
        self.octets, self.samples, self.sites = octets, samples, sites
        self.shape = (len(samples), len(octets if sites is None else sites))

    def take(self, columns: Selector) -> "Packed":
        if self.sites is not None:
            return Packed(self.octets, self.samples, self.sites[columns])
        if isinstance(columns, slice):
            return Packed(self.octets[columns], self.samples)
        return Packed(self.octets, self.samples, columns)

    def take_rows(self, rows: Index) -> "Packed":
        return Packed(self.octets, self.samples[rows], self.sites)

    def form(self) -> PackedCalls:
        return PackedCalls(self.octets if self.sites is None else self.octets[self.sites], self.samples)

    def values(self, rows: Selector = ALL) -> Array:
        return self._unpack(rows, np.zeros(self.shape[1]), np.nan, np.float32)

    def centred(self, rows: Selector, mean: Floats) -> Floats:
        return self._unpack(rows, mean, 0.0, np.float64)

    def _unpack(self, rows: Selector, mean: Floats, missing: float, dtype: type) -> Array:
        sites = np.arange(len(self.octets)) if self.sites is None else self.sites
        return PackedCalls(self.octets, self.samples[rows]).unpack(sites, mean, missing, dtype)

    def first_infinity(self) -> None:
        return None

    def block_moments(self, folds: Sequence[Rows]) -> Floats:
        if (counts := self._counts(folds)) is None:
            return super().block_moments(folds)
        (none, one, two), totals = counts.swapaxes(0, 1), np.array([[rows.total] for rows in folds])
        present = none + one + two
        divisor = np.maximum(present, 1)
        squares = (one * (none + two) + 4 * none * two) / divisor
        return np.stack([(one + 2 * two) / divisor, np.sqrt(squares / totals), present == totals], axis=1)

    def _counts(self, folds: Sequence[Rows]) -> Floats | None:
        if not all(rows.unit for rows in folds):
            return None
        starts = np.cumsum([0, *map(len, folds)])
        return self.form().count(np.concatenate([rows.index for rows in folds]), starts)
