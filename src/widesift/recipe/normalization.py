"""Normalisation as part of the model: none, log(1 + x), or library size and then log(1 + x)."""

from dataclasses import dataclass

import numpy as np

from widesift._types import Floats, Index, Mask
from widesift.matrix import Rows, RowTransform, Table

METHODS = ("none", "log", "library")
# Logarithms of measurements stay below this: 2**25 is past any count or intensity in common use.
LARGEST_LOG = 25.0
# A sum over fewer features than this is not a library size.
SMALLEST_LIBRARY = 50


@dataclass(frozen=True, eq=False)
class Normalizer:
    """`measured` marks the features that are transformed and summed: all but categories and covariates.

    A library is scaled to `size`, the power of ten nearest to the median library of the training rows.
    """

    method: str
    measured: Mask
    size: float = 1.0

    def libraries(self, table: Table) -> Floats:
        """Each sample's total. It depends on no other sample, so folds share it."""
        self._refuse_categories(table, self.measured)
        ones = self.measured[:, None].astype(np.float64)
        return table.matrix.times(Rows.everything(len(table)), np.zeros(len(ones)), ones)[:, 0]

    def apply(self, table: Table, features: Index | None = None, libraries: Floats | None = None) -> Table:
        """Normalise a table of all the features, or of only `features` given the `libraries`."""
        if self.method == "none":
            return table
        which = self.measured if features is None else self.measured[features]
        self._refuse_categories(table, which)
        factors = np.ones(len(table))
        if self.method == "library":
            libraries = self.libraries(table) if libraries is None else libraries
            factors = self.size / np.where(libraries > 0, libraries, np.inf)
        return table.transformed(RowTransform(factors, _log, which))

    def _refuse_categories(self, table: Table, measured: Mask) -> None:
        for j in table.levels:
            if measured[j]:
                raise ValueError(
                    f"{table.describe(j)} held numbers in training, but is now text or a category"
                )


def _log(values: Floats) -> Floats:
    """log(1 + x), where a negative value counts as zero."""
    return np.log1p(np.maximum(values, 0.0, out=values), out=values)


def measured_features(table: Table, covariates: Index | None) -> Mask:
    measured = np.ones(table.shape[1], bool)
    measured[[*table.levels, *(() if covariates is None else covariates)]] = False
    return measured


def applicable_methods(requested: str, table: Table, rows: Rows, measured: Mask) -> tuple[str, ...]:
    """The methods to try, the most normalised first. "auto" is those that suit counts or raw intensities."""
    if requested == "none" or not measured.any():
        return ("none",)
    lowest, highest, fractional = table.matrix.extremes(rows)[:, measured]
    if requested != "auto":
        if lowest.min() < 0:
            where = table.describe(int(measured.nonzero()[0][(lowest < 0).argmax()]))
            raise ValueError(
                f"normalize={requested!r} takes logarithms, but {where} has negative values; "
                "if the data is already normalised, use 'none'"
            )
        return (requested,)
    # Whole numbers up to 2 are genotypes or presence and absence.
    if lowest.min() < 0 or highest.max() <= (LARGEST_LOG if fractional.any() else 2):
        return ("none",)
    return METHODS[::-1] if measured.sum() >= SMALLEST_LIBRARY else ("log", "none")


def library_size(libraries: Floats, rows: Rows) -> float:
    """The power of ten nearest to the weighted median of the libraries that are not empty."""
    weights = rows.weights * (libraries > 0)
    if not weights.any():
        return 1.0
    median = np.quantile(libraries[weights > 0], 0.5, weights=weights[weights > 0], method="inverted_cdf")
    return float(10 ** np.round(np.log10(median)))
