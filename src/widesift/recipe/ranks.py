"""Ranks within each sample, which no rising function of its values changes."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from widesift._types import Array, Floats, Index, Mask
from widesift.matrix import Rows, RowTransform, Table

# A value is ranked among evenly spaced features: as many as this many cells allow, within these bounds.
CELLS, FEWEST, MOST = 20_000_000, 200, 2_000


def yardstick_features(measured: Mask, rows: Rows) -> Index:
    return Rows(1.0 * measured).spaced(min(max(int(CELLS / rows.total), FEWEST), MOST))


@dataclass(frozen=True)
class _Ranks(RowTransform):
    """`factors` has each row's sorted yardstick, with any NaN last."""

    def __call__(self, values: Array, rows: Any, columns: Any) -> Floats:
        ranks, yardsticks = np.full(values.shape, np.nan), self.factors[rows[0]]
        counts = np.count_nonzero(yardsticks == yardsticks, axis=1)
        # A sample that lacks most of the yardstick has no ranks.
        for i in (2 * counts >= yardsticks.shape[1]).nonzero()[0].tolist():
            own = yardsticks[i, : counts[i]]
            ranks[i] = (own.searchsorted(values[i]) + own.searchsorted(values[i], "right")) / (2 * counts[i])
        return np.where(self.which[columns] & (values == values), ranks, values)


def ranked(table: Table, which: Mask, yardsticks: Floats) -> Table:
    """The features `which`, as the share of their sample's yardstick that is lower. A tie is a half."""
    return table.viewed(_Ranks(yardsticks, np.sort, which))
