"""A normalisation, as every storage sees it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from widesift._types import Array, Floats, Mask, Selector


@dataclass(frozen=True)
class RowTransform:
    """`function(factors[:, None] * X, *settings)` in the columns `which`. A setting has a value a column.

    The function keeps zero at zero, so sparse data stays sparse. It may overwrite its first argument, and
    uses only ufuncs, so that it also runs on a GPU.
    """

    factors: Floats
    function: Callable[..., Floats]
    which: Mask
    settings: tuple[Floats, ...] = ()

    def take(self, rows: Selector, columns: Selector) -> "RowTransform":
        settings = tuple(each[columns] for each in self.settings)
        return replace(self, factors=self.factors[rows], which=self.which[columns], settings=settings)

    def __call__(self, values: Array, rows: Any, columns: Any) -> Floats:
        """Transform cells whose `rows` and `columns` are indices that broadcast against them."""
        settings = (np.asarray(each[columns], like=values) for each in self.settings)
        result = self.function(values * np.asarray(self.factors[rows], like=values), *settings)
        if self.which.all():
            return result
        return np.where(np.asarray(self.which[columns], like=values), result, values)
