"""Tables of thin sparse columns, which are zero up to their last quantile.

Unless such a column has few enough values to keep them as levels, the cut rule makes its levels zero and the
rest. So one count by pattern of rows serves all the folds.
"""

import numpy as np

from widesift._runtime.compiling import kernel
from widesift._types import Floats, Index, Mask
from widesift.matrix.forms.compressed import CompressedColumns
from widesift.matrix.forms.sparse_kernels import Columns
from widesift.screening.cut_rule import refuse_infinity
from widesift.screening.fold_classes import FoldClasses, Tables

# The most slices for which a column is searched for that many distinct values.
MOST_THIN_SLICES = 16
# A single fold gains only from columns of this many stored values.
LONG_COLUMN = 1_000


def count_thin(X: CompressedColumns, folds: FoldClasses, n_slices: Index) -> Tables:
    """Serves the positive columns that in every fold have `n_slices` values, and fill under one slice."""
    refuse_infinity(X.data)
    worthwhile = len(folds.rows) > 1 or len(X.data) > LONG_COLUMN * X.shape[1]
    if not worthwhile or (patterns := folds.patterns) is None:
        return
    counts, thin = np.zeros((len(n_slices), len(patterns.starts))), np.empty(len(n_slices), bool)
    _count_patterns(X.arrays, patterns.of_row, patterns.weights, n_slices, counts, thin)
    counts, sizes = counts[:, :-1].T, np.diff(patterns.starts)[:, None]
    thin &= (patterns.weights @ counts * n_slices < 0.99 * (patterns.weights @ sizes)).all(axis=0)
    if thin.any():
        yield thin.nonzero()[0], patterns.tables(np.stack([sizes - counts[:, thin], counts[:, thin]], axis=1))


@kernel
def _count_patterns(
    X: Columns, pattern_of: Index, weights: Floats, n_slices: Index, counts: Floats, varied: Mask
) -> None:
    """Count the entries by pattern, for positive columns that have `n_slices` values in every fold."""
    (data, indices, starts), seen = X, np.empty(MOST_THIN_SLICES)
    for j in range(len(n_slices)):
        values, rows = data[starts[j] : starts[j + 1]], indices[starts[j] : starts[j + 1]]
        varied[j] = n_slices[j] <= min(MOST_THIN_SLICES, len(values))
        for fold in range(len(weights)):
            found = cell = 0
            while varied[j] and found < n_slices[j] and cell < len(values):
                pattern = pattern_of[rows[cell]]
                new = pattern < weights.shape[1] and weights[fold, pattern] > 0
                for k in range(found):
                    new &= seen[k] != values[cell]
                seen[found] = values[cell]
                found, cell = found + new, cell + 1
            varied[j] &= found == n_slices[j]
        if varied[j]:
            positive, own = True, counts[j]
            for cell in range(len(values)):
                positive &= values[cell] > 0
                own[pattern_of[np.uint32(rows[cell])]] += 1
            varied[j] = positive
