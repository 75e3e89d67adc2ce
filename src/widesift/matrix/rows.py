"""Row weights. A fold and sample weights are the same thing."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from widesift._types import Floats, Index


@lru_cache(maxsize=2)
def _ones(count: int) -> Floats:
    """Shared by all the folds of a table, and never written to."""
    return np.ones(count)


@dataclass(frozen=True, eq=False)
class Rows:
    """One weight per row of X. Rows of weight zero are never read into a result."""

    weights: Floats

    @classmethod
    def everything(cls, n_rows: int) -> "Rows":
        return cls(np.ones(n_rows))

    def subset(self, index: Index) -> "Rows":
        """Only the listed rows; a row that is listed twice counts twice."""
        return Rows(self.weights * np.bincount(index, minlength=len(self.weights)))

    @cached_property
    def index(self) -> Index:
        return self.weights.nonzero()[0]

    @cached_property
    def selector(self) -> Index | slice:
        """`index`, as a slice where that spares a copy."""
        return slice(None) if len(self.index) == len(self.weights) else self.index

    def part(self, span: slice) -> Index | slice:
        """`index[span]`, as a slice where it can be one."""
        return span if isinstance(self.selector, slice) else self.index[span]

    def spaced(self, most: int) -> Index:
        """At most that many rows, evenly spaced by weight. One of weight 2 counts as two rows do."""
        count = min(most, max(round(self.total), len(self)))
        return self.index[self.kept.cumsum().searchsorted((np.arange(count) + 0.49) * (self.total / count))]

    def spread(self, vectors: Floats) -> Floats:
        """Vectors over these rows as vectors over all, with zeros for the others."""
        if len(self) == len(self.weights):
            return np.ascontiguousarray(vectors)
        out = np.zeros((len(vectors), len(self.weights)))
        out[:, self.index] = vectors
        return out

    @cached_property
    def kept(self) -> Floats:
        """The weights of the rows in `index`."""
        return _ones(len(self.weights))[: len(self)] if self.unit else self.weights[self.selector]

    @cached_property
    def root(self) -> Floats:
        return self.kept if self.unit else np.sqrt(self.kept)

    @cached_property
    def total(self) -> float:
        """n, in every formula."""
        return float(self.kept.sum())

    @cached_property
    def unit(self) -> bool:
        return bool(np.count_nonzero(self.weights == 1) == len(self))

    def __len__(self) -> int:
        return len(self.index)
