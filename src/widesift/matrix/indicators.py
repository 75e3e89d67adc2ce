"""Indicator coding as a view."""

import numpy as np

from widesift._types import Array, Floats, Index
from widesift.matrix.base import ALL, Matrix, Selector


class Indicators(Matrix):
    """Columns of `source`, with category codes turned into indicators.

    Where `level[j]` is negative, column j is that of `source`. Elsewhere a code c stands for
    `meanings[start[j] + c]`, and the column says whether that equals `level[j]`. A meaning of NaN
    is a missing value, and so must the last one be.
    """

    def __init__(self, source: Matrix, level: Floats, start: Index, meanings: Floats) -> None:
        self.source, self.level, self.start, self.meanings = source, level, start, meanings
        self.shape = source.shape

    def take(self, columns: Selector) -> "Indicators":
        return Indicators(self.source.take(columns), self.level[columns], self.start[columns], self.meanings)

    def values(self, rows: Selector = ALL) -> Array:
        block = self.source.values(rows).astype(np.float64)
        coded = (self.level >= 0).nonzero()[0]
        start, level, meanings = (
            np.asarray(each, like=block) for each in (self.start[coded], self.level[coded], self.meanings)
        )
        codes = block[:, coded] + start
        meaning = meanings[np.where(np.isnan(codes), -1, codes).astype(np.intp)]
        block[:, coded] = np.where(np.isnan(meaning), np.nan, meaning == level)
        return block
