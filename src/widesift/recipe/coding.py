"""Features to coded columns: a numeric feature is one column, and a categorical one has one per level."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from widesift._types import Array, Index, Selector
from widesift.matrix import Matrix, Rows, Table, as_table
from widesift.matrix.frames import level_text
from widesift.matrix.table import ABSENT

Levels = Mapping[int, tuple[str, ...]]


def training_levels(table: Table, rows: Rows) -> Levels:
    """The levels of each categorical feature that occur in `rows`."""
    features = np.fromiter(table.levels, dtype=np.intp)

    def visit(block: Matrix, _: Selector) -> Array:
        present = (
            np.bincount(c[~np.isnan(c)].astype(np.intp)).nonzero()[0] for c in block.values(rows.selector).T
        )
        return np.fromiter(present, object, block.shape[1])

    if not len(features):
        return {}
    seen = table.matrix.take(features).scan(visit)
    return {
        j: tuple(table.levels[j][code] for code in codes.tolist())
        for j, codes in zip(features.tolist(), seen, strict=True)
    }


@dataclass(frozen=True, eq=False)
class Coding:
    """Coded column j is feature `features[j]`, or, if `level[j]` ≥ 0, the indicator of that level.

    A numeric feature can have a second column, of the level `ABSENT`, which is 1 where it is missing.
    """

    features: Index
    level: Index
    levels: Levels

    @classmethod
    def of(cls, features: Index, levels: Levels) -> "Coding":
        """Every coded column of the given features, which are in ascending order."""
        if not levels:
            return cls(features, np.full(len(features), -1), levels)
        sizes = np.array([len(levels[j]) if j in levels else -1 for j in features.tolist()], dtype=np.intp)
        widths = np.where(sizes == 0, 1, np.abs(sizes))
        level = np.arange(widths.sum()) - np.repeat(widths.cumsum() - widths, widths)
        return cls(np.repeat(features, widths), np.where(np.repeat(sizes, widths) < 0, -1, level), levels)

    def __len__(self) -> int:
        return len(self.features)

    def with_absence(self, features: Index) -> "Coding":
        after = self.features.searchsorted(features, side="right")
        return Coding(
            np.insert(self.features, after, features), np.insert(self.level, after, ABSENT), self.levels
        )

    @cached_property
    def is_absence(self) -> Array:
        return np.asarray(self.level == ABSENT)

    def places(self, part: "Coding") -> Index:
        """Where the columns of `part` are among these, which have every column of its features."""
        return self.features.searchsorted(part.features) + np.where(
            part.is_absence, 1, np.maximum(part.level, 0)
        )

    def take(self, columns: Index) -> "Coding":
        return Coding(self.features[columns], self.level[columns], self.levels)

    @cached_property
    def inputs(self) -> Index:
        """The features that are read, each once."""
        return np.unique(self.features)

    def level_names(self) -> list[str]:
        pairs = zip(self.features.tolist(), self.level.tolist(), strict=True)
        return [
            "absent" if level == ABSENT else "" if level < 0 or not self.levels[j] else self.levels[j][level]
            for j, level in pairs
        ]

    def apply(self, table: Table) -> Matrix:
        """The coded columns of a table that has only `inputs`. A level not seen in training is missing."""
        if not (self.levels or table.levels or self.is_absence.any()):
            return table.matrix
        known = {place: self.levels[j] for place, j in enumerate(self.inputs.tolist()) if j in self.levels}
        return self._conform(table).coded(self.inputs.searchsorted(self.features), self.level, known)

    def _conform(self, table: Table) -> Table:
        """Read each column as the kind that it was in training: no file says that 1, 2, 3 are codes."""
        wrong = [i for i, j in enumerate(self.inputs.tolist()) if (j in self.levels) != (i in table.levels)]
        if not wrong:
            return table
        values, levels = np.array(table.matrix.values(), dtype=np.float64), dict(table.levels)
        for place in wrong:
            column = values[:, place]
            present = ~np.isnan(column)
            if place in levels:
                texts = [{"true": "1", "false": "0"}.get(text.lower(), text) for text in levels.pop(place)]
                try:
                    column[present] = np.array(texts, dtype=np.float64)[column[present].astype(np.intp)]
                except ValueError as error:
                    where = f"column {self.inputs[place]}" if table.names is None else table.describe(place)
                    raise ValueError(
                        f"{where} held numbers in training, but now has text ({error})"
                    ) from None
            else:
                numbers, column[present] = np.unique(column[present], return_inverse=True)
                levels[place] = tuple(level_text(number) for number in numbers)
        return Table(as_table(values).matrix, table.names, levels)
