"""Features to coded columns: a numeric feature is one column, and a categorical one has one per level."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from widesift._types import Index
from widesift.matrix import Matrix, Rows, Table
from widesift.matrix.dense import Dense
from widesift.matrix.frames import level_text

Levels = Mapping[int, tuple[str, ...]]


def training_levels(table: Table, rows: Rows) -> Levels:
    """The levels of each categorical feature that occur in `rows`."""
    features = np.fromiter(table.levels, dtype=np.intp)

    def visit(block: Matrix, span: slice) -> dict[int, tuple[str, ...]]:
        seen = {}
        for feature, codes in zip(features[span].tolist(), block.values(rows.selector).T, strict=True):
            present = np.bincount(codes[~np.isnan(codes)].astype(np.intp)).nonzero()[0]
            seen[feature] = tuple(table.levels[feature][code] for code in present.tolist())
        return seen

    parts = table.matrix.take(features).scan(visit) if len(features) else []
    return {feature: levels for part in parts for feature, levels in part.items()}


@dataclass(frozen=True, eq=False)
class Coding:
    """Coded column j is feature `features[j]`, or, if `level[j]` ≥ 0, the indicator of that level."""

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

    def take(self, columns: Index) -> "Coding":
        return Coding(self.features[columns], self.level[columns], self.levels)

    @cached_property
    def inputs(self) -> Index:
        """The features that are read, each once."""
        return np.unique(self.features)

    def level_names(self) -> list[str]:
        pairs = zip(self.features.tolist(), self.level.tolist(), strict=True)
        return ["" if level < 0 or not self.levels[j] else self.levels[j][level] for j, level in pairs]

    def apply(self, table: Table) -> Matrix:
        """The coded columns of a table that has only `inputs`. A level not seen in training is missing."""
        if not self.levels and not table.levels:
            return table.matrix
        table = self._conform(table)
        start = np.zeros(table.shape[1], dtype=np.intp)
        meanings: list[float] = []
        for place, found in table.levels.items():
            known = {text: code for code, text in enumerate(self.levels[int(self.inputs[place])])}
            start[place] = len(meanings)
            meanings += [known.get(text, np.nan) for text in found]
        places = self.inputs.searchsorted(self.features)
        return table.matrix.take(places).indicators(self.level, start[places], np.array([*meanings, np.nan]))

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
        return Table(Dense(values), table.names, levels)
