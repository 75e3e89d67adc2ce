"""Row weights. A fold and sample weights are the same thing."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from widesift._types import Floats, Index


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

    @cached_property
    def kept(self) -> Floats:
        """The weights of the rows in `index`."""
        return self.weights[self.selector]

    @cached_property
    def root(self) -> Floats:
        return np.sqrt(self.kept)

    @cached_property
    def total(self) -> float:
        """n, in every formula."""
        return float(self.kept.sum())

    @cached_property
    def unit(self) -> bool:
        return bool((self.kept == 1).all())

    def __len__(self) -> int:
        return len(self.index)
