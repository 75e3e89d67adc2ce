"""A normalisation, as every storage sees it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from widesift._types import Array, Floats, Mask, Selector


@dataclass(frozen=True)
class RowTransform:
    """`function(factors[:, None] * X)` in the columns `which`.

    The function keeps zero at zero and NaN at NaN, so sparse data stays sparse. It may overwrite its
    argument, and uses only ufuncs, so that it also runs on a GPU.
    """

    factors: Floats
    function: Callable[[Floats], Floats]
    which: Mask

    def take(self, rows: Selector, columns: Selector) -> "RowTransform":
        return replace(self, factors=self.factors[rows], which=self.which[columns])

    def __call__(self, values: Array, rows: Any, columns: Any) -> Floats:
        """Transform cells whose `rows` and `columns` are indices that broadcast against them."""
        result = self.function(values * np.asarray(self.factors[rows], like=values))
        if self.which.all():
            return result
        return np.where(np.asarray(self.which[columns], like=values), result, values)
