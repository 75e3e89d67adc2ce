"""What a screen needs to know of the rows, worked out once for all blocks of columns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from widesift._runtime.bitsets import pack
from widesift._runtime.vectors import aligned
from widesift._types import Array, Floats, Index, Selector
from widesift.matrix import Rows

# What a kernel yields: some of its columns, and their counts (folds, classes, levels, columns). A level may
# be empty, and the first axis may be any iterable.
Tables: TypeAlias = Iterator[tuple[Selector, Floats | Iterator[Floats]]]

# Past this many patterns a class, counting each apart is slower than sorting.
MOST_PATTERNS = 64


@dataclass(frozen=True)
class RowPatterns:
    """Rows of one class that weigh the same in every fold. Pattern g is `order[starts[g]:starts[g + 1]]`."""

    order: Index
    starts: Index
    weights: Floats  # (folds, patterns)
    class_starts: Index  # where each class's patterns start
    of_row: Index  # each row's pattern, or their number for a row that no fold has

    def tables(self, counts: Floats) -> Floats:
        """From counts (patterns, levels, columns) to (folds, classes, levels, columns)."""
        n_classes, edges = len(self.class_starts) - 1, self.class_starts
        if self.weights.shape == (1, n_classes) and (np.diff(edges) == 1).all() and (self.weights == 1).all():
            return counts[None]
        flat = counts.reshape(len(counts), -1)
        out = np.empty((len(self.weights), n_classes, flat.shape[1]))
        for k in range(n_classes):
            np.matmul(self.weights[:, edges[k] : edges[k + 1]], flat[edges[k] : edges[k + 1]], out=out[:, k])
        return out.reshape(*out.shape[:2], *counts.shape[1:])


class FoldClasses:
    """The rows of each fold, and each row's class."""

    def __init__(self, folds: Sequence[Rows], classes: Index) -> None:
        self.rows, self.classes, self.n_classes = folds, classes, int(classes.max()) + 1

    @cached_property
    def by_class(self) -> list[tuple[Index, Index]]:
        """For each fold, its rows in order of class, and where each class starts among them."""
        orders = [rows.index[self.classes[rows.index].argsort(kind="stable")] for rows in self.rows]
        return [(order, self.classes[order].searchsorted(np.arange(self.n_classes + 1))) for order in orders]

    @cached_property
    def planes(self) -> Array:
        """The bit planes of each fold's rows, and then, fold by fold, of its rows in each class."""
        folds = pack(np.array([rows.weights > 0 for rows in self.rows]))
        classes = np.concatenate([pack(self.classes[None] == k) for k in range(self.n_classes)])
        out = aligned((len(folds) * (1 + len(classes)), folds.shape[1]), np.uint64)
        return np.concatenate([folds, *(fold & classes for fold in folds)], out=out)

    @cached_property
    def patterns(self) -> RowPatterns | None:
        """None unless the weights follow a few patterns and are whole, so that sums in any order agree."""
        keys = np.array([*(rows.weights for rows in self.rows), self.classes])
        if (keys != np.floor(keys)).any():
            return None
        if keys.max() < 1 << 16:  # these are sorted by counting
            keys = keys.astype(np.uint16)
        order = np.lexsort(keys)
        order = order[keys[:-1].max(axis=0)[order] > 0]
        keys = keys.take(order, axis=1)
        firsts = np.append(True, (keys[:, 1:] != keys[:, :-1]).any(axis=0)).nonzero()[0]
        keys = keys[:, firsts].astype(np.float64)
        if len(firsts) > MOST_PATTERNS * self.n_classes:
            return None
        class_starts = keys[-1].searchsorted(np.arange(self.n_classes + 1))
        starts = np.append(firsts, len(order))
        of_row = np.full(len(self.classes), len(firsts), np.min_scalar_type(max(len(firsts), 256)))
        of_row[order] = np.repeat(np.arange(len(firsts)), np.diff(starts))
        return RowPatterns(order, starts, keys[:-1], class_starts, of_row)
