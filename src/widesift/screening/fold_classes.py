"""What a screen needs to know of the rows, worked out once for all blocks of columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from widesift._runtime.bitsets import pack
from widesift._runtime.vectors import aligned
from widesift._types import Array, Floats, Index
from widesift.matrix.rows import Rows

# From counts (classes, levels, columns) to (..., columns). A level may be empty.
Summarise: TypeAlias = Callable[[Floats], Floats]

# Past this many groups a class, counting each group apart is slower than sorting.
MOST_PATTERNS = 64


@dataclass
class RowPatterns:
    """Rows of one class that weigh the same in every fold. Group g is `order[starts[g]:starts[g + 1]]`."""

    order: Index
    starts: Index
    weights: Floats  # (folds, groups)
    class_starts: Index  # where each class's groups start
    masks: tuple[Index | None, Array | None] | None = None  # a packed storage's rows, and its bit masks

    @cached_property
    def planes(self) -> Array:
        """The bit plane of each group's rows, up to the last row that any has."""
        members = np.zeros((len(self.starts) - 1, self.order.max() + 1), bool)
        members[np.repeat(np.arange(len(members)), np.diff(self.starts)), self.order] = True
        return pack(members)

    def tables(self, counts: Floats) -> Floats:
        """From counts (groups, levels, columns) to (folds, classes, levels, columns)."""
        n_classes, edges = len(self.class_starts) - 1, self.class_starts
        if self.weights.shape == (1, n_classes) and (np.diff(edges) == 1).all() and (self.weights == 1).all():
            return counts[None]
        flat = counts.reshape(len(counts), -1)
        out = np.empty((len(self.weights), n_classes, flat.shape[1]))
        for k in range(n_classes):
            np.matmul(self.weights[:, edges[k] : edges[k + 1]], flat[edges[k] : edges[k + 1]], out=out[:, k])
        return out.reshape(*out.shape[:2], *counts.shape[1:])


class FoldClasses:
    """The folds, and each row's class."""

    def __init__(self, folds: Sequence[Rows], classes: Index) -> None:
        self.folds, self.classes, self.n_classes = folds, classes, int(classes.max()) + 1

    @cached_property
    def by_class(self) -> list[tuple[Index, Index]]:
        """For each fold, its rows in order of class, and where each class starts among them."""
        orders = [rows.index[self.classes[rows.index].argsort(kind="stable")] for rows in self.folds]
        return [(order, self.classes[order].searchsorted(np.arange(self.n_classes + 1))) for order in orders]

    @cached_property
    def planes(self) -> Array:
        """The bit planes of each fold's rows, and then, fold by fold, of its rows in each class."""
        folds = pack(np.array([rows.weights > 0 for rows in self.folds]))
        classes = np.concatenate([pack(self.classes[None] == k) for k in range(self.n_classes)])
        out = aligned((len(folds) * (1 + len(classes)), folds.shape[1]), np.uint64)
        return np.concatenate([folds, *(fold & classes for fold in folds)], out=out)

    @cached_property
    def groups(self) -> RowPatterns | None:
        """None unless the weights follow a few patterns and are whole, so that sums in any order agree."""
        keys = np.array([*(rows.weights for rows in self.folds), self.classes])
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
        return RowPatterns(order, np.append(firsts, len(order)), keys[:-1], class_starts)

    @cached_property
    def group_of(self) -> Index:
        """Each row's group, or the number of groups for a row that no fold has."""
        assert self.groups is not None
        sizes = np.diff(self.groups.starts)
        group_of = np.full(len(self.classes), len(sizes), np.min_scalar_type(max(len(sizes), 256)))
        group_of[self.groups.order] = np.repeat(np.arange(len(sizes)), sizes)
        return group_of
