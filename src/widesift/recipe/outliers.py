"""Name the training cells and samples that look like mistakes."""

import numpy as np

from widesift._types import Floats, Index, Selector
from widesift.matrix import Matrix, Rows, Table
from widesift.recipe.fences import Fences
from widesift.recipe.normalization import Normalizer
from widesift.recipe.scale_check import Glimpse

# A capped cell is named if it lies this many times the range of the good values beyond them.
WORST_CELL = 2.0
# A sample is named if its typical deviation is this many times that of all but a tenth of the samples.
ODD_SAMPLE = 3.0
MOST_NAMED = 20
WHOLE_SAMPLE = -1


def find_outliers(
    table: Table, rows: Rows, normalizer: Normalizer, breached: Fences, seen: Glimpse, classes: Index
) -> Index:
    """Pairs of a row and a feature, or `WHOLE_SAMPLE`: the odd samples, then the others' worst cells."""
    odd = _odd_samples(seen, classes[seen.samples])
    others = Rows(rows.weights * ~np.isin(np.arange(len(table)), odd))
    cells = _worst_cells(table, others, normalizer, breached) if len(breached.features) else []
    return np.array([*((row, WHOLE_SAMPLE) for row in odd), *cells], np.intp).reshape(-1, 2)


def _odd_samples(seen: Glimpse, classes: Index) -> Index:
    values = seen.values[:, np.isnan(seen.values).mean(axis=0) < 0.5]
    deviations = np.empty_like(values)
    for k in np.unique(classes):
        own = values[classes == k]
        deviations[classes == k] = np.abs(own - _median(own if len(own) > 2 else values))
    spread = _median(deviations)
    if np.count_nonzero(spread > 0) < 10:
        return np.zeros(0, np.intp)
    typical = np.nan_to_num(_median((deviations[:, spread > 0] / spread[spread > 0]).T))
    order = np.argsort(-typical, kind="stable")
    usual = typical[order[max(1, len(order) // 10)]]
    return np.unique(seen.samples[order[:MOST_NAMED][typical[order[:MOST_NAMED]] > ODD_SAMPLE * usual]])


def _median(values: Floats) -> Floats:
    """Of each column's values that are not missing. It is NaN if all are."""
    ordered, counts = np.sort(values, axis=0), np.count_nonzero(values == values, axis=0)
    columns = np.arange(values.shape[1])
    return np.asarray((ordered[(counts - 1) // 2, columns] + ordered[counts // 2, columns]) / 2)


def _worst_cells(table: Table, rows: Rows, normalizer: Normalizer, breached: Fences) -> list[tuple[int, int]]:
    def visit(block: Matrix, at: Selector) -> Floats:
        values, (low, high) = block.values(rows.selector), breached.limits[:, at]
        beyond = np.nan_to_num(np.maximum(low - values, values - high) * (values != 0), nan=-1.0)
        good = np.where(beyond > 0, np.nan, values)
        width = np.fmax.reduce(good) - np.fmin.reduce(good)
        return np.array([beyond.max(axis=0) / np.where(width > 0, width, np.inf), beyond.argmax(axis=0)])

    excess, places = normalizer.select(table, breached.features).matrix.scan(visit)
    worst = np.argsort(-excess, kind="stable")[:MOST_NAMED]
    return [(rows.index[int(places[j])], breached.features[j]) for j in worst if excess[j] > WORST_CELL]
