"""What kind of values a table holds, and so which normalisations suit it. No answer depends on their unit."""

from dataclasses import dataclass

import numpy as np

from widesift._objects import COUNTED_ALLELE
from widesift._types import Floats, Mask
from widesift.matrix import Rows, Table

# The rows and columns that are looked at: the first size, or the second if that gives too few values.
GLANCES, ENOUGH_VALUES = (128, 1024), 1500
# Raw measurements lean to the right within a feature. Logarithms of them hardly do.
LEAST_SKEW = 0.25
# The 99th percentile of all values over their median. Logarithms are seldom past the first, and raw
# measurements seldom short of the second, unless they are small counts, or counts of `UNEVEN` depth.
LIGHT_TAIL, HEAVY_TAIL = 2.5, 10.0
# The deepest tenth of the samples over the shallowest tenth.
UNEVEN = 2.0
# A sum over fewer features than this is not a library size.
SMALLEST_LIBRARY = 50
# The unit of values that are not counts is the smallest value of this share of the features.
FLOOR_SHARE = 0.05
# In bulk counts, the genes under this mean count hold at most this share of the reads.
LOW_COUNT, LOW_SHARE = 10.0, 0.02


@dataclass(frozen=True)
class DataKind:
    """`methods` are the normalisations to try. The first is used unless another is clearly better."""

    methods: tuple[str, ...] = ("none",)
    unit: float = 1.0  # one count, or about the smallest value that the assay reports
    is_bulk: bool = False  # whether they are counts so deep that a gene with few is noise


AS_IT_IS = DataKind()


def data_kind(requested: str, table: Table, rows: Rows, measured: Mask) -> DataKind:
    is_auto = requested == "auto"
    if requested == "none" or not measured.any() or (is_auto and COUNTED_ALLELE in table.metadata):
        return AS_IT_IS
    if requested == "rank":
        return DataKind(("rank",))
    glance = _glance(table, rows, measured)
    positive = np.sort(glance[glance > 0])
    tail = positive[int(0.99 * (len(positive) - 1))] / positive[len(positive) // 2] if len(positive) else 0.0
    if is_auto and (tail < LIGHT_TAIL or (glance < 0).any() or _skew(glance) < LEAST_SKEW):
        return AS_IT_IS
    lowest = table.matrix.extremes(rows)[0, measured]
    if (lowest < 0).any():
        if is_auto:
            return AS_IT_IS
        where = table.describe(int(measured.nonzero()[0][(lowest < 0).argmax()]))
        raise ValueError(
            f"normalize={requested!r} takes logarithms, but {where} has negative values; "
            "if the data is already normalised, use 'none'"
        )
    step, floors = _count_step(positive), lowest[lowest > 0]
    unit = step or (float(np.quantile(floors, FLOOR_SHARE, method="lower")) if len(floors) else 1.0)
    reads = np.nansum(glance, axis=0) / len(glance) / unit
    is_bulk = bool(step and reads[reads < LOW_COUNT].sum() < LOW_SHARE * reads.sum())
    order = ("library", "log") if step else ("log", "library")
    shallow, deep = np.quantile(np.nansum(glance, axis=1), [0.1, 0.9])
    is_raw = tail >= HEAVY_TAIL or (
        step and (np.median(positive) < LOW_COUNT * step or deep > UNEVEN * shallow)
    )
    suited = (*order, "none") if is_raw else ("none", *order)
    methods = tuple(each for each in suited if each != "library" or measured.sum() >= SMALLEST_LIBRARY)
    return DataKind(methods[:2] if is_auto else (requested,), unit, is_bulk)


def _glance(table: Table, rows: Rows, measured: Mask) -> Floats:
    for size in GLANCES:
        columns, samples = Rows(measured.astype(np.float64)).spaced(2 * size), rows.spaced(size)
        glance = table.matrix.take(columns).values(samples).astype(np.float64)
        if np.count_nonzero(np.abs(glance) > 0) >= min(ENOUGH_VALUES, glance.size // 2):
            break
    return glance


def _skew(values: Floats) -> float:
    """The median, over the features, of the skewness of their positive values."""
    counted = values > 0
    counts = np.maximum(counted.sum(axis=0), 1)
    shares = np.where(counted, values, 0.0) / values[counted].max()
    deviations = (shares - shares.sum(axis=0) / counts) * counted
    squares = deviations * deviations
    second, third = squares.sum(axis=0) / counts, (squares * deviations).sum(axis=0) / counts
    varied = (counts >= 3) & (second > (1e-9 * shares.max(axis=0)) ** 2)
    return float(np.median(third[varied] / second[varied] ** 1.5)) if varied.any() else 0.0


def _count_step(ascending: Floats) -> float:
    """The worth of one count, if the lowest values mostly follow each other by one step. Otherwise 0."""
    if not len(ascending):
        return 0.0
    lowest = np.unique(ascending)[:20]
    gaps = np.diff(lowest, prepend=0.0)
    steps = lowest / gaps.min()
    counts = np.round(steps)
    if np.abs(steps - counts).max() > 0.01 or np.median(gaps) > 2.5 * gaps.min():
        return 0.0
    return float(lowest[0] / counts[0])
