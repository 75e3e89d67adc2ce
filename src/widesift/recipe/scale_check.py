"""What the training values looked like, so that new data on another scale can be refused.

A linear rule gives such data confident and wrong labels. The checks judge a batch by its majority, so a
few odd samples, or a shift of the size that batches of one assay show, go through.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from statistics import median

import numpy as np

from widesift._types import Floats, Index, Mask
from widesift.matrix import Rows, Table
from widesift.recipe.normalization import Normalizer

# Evenly spaced features that are watched beside the selected ones, and the most samples that are looked at.
N_SENTINELS, MOST_SAMPLES = 200, 5_000
# With fewer values than this, one unusual sample could pass for a change of scale.
FEWEST_VALUES = 20
# A value is outside the training range once it is this fraction of the range past either end.
MARGIN = 0.1
# How many times smaller or larger than any training sample a typical new one may be.
SIZE_FACTOR = 3.0
# A single feature is in other units when it lies this many ranges out, or this many times too low.
FAR_RANGES, FAR_FACTOR = 3.0, 10.0
# Logarithms of measurements stay below this: 2**25 is past any count or intensity in common use.
LARGEST_LOG = 25.0


@dataclass(frozen=True)
class Glimpse:
    """The watched `features` of some training `samples`, as they were given and normalised."""

    samples: Index
    features: Index
    raw: Floats
    values: Floats
    inputs: Table  # the selected features of all the rows, normalised

    @classmethod
    def of(
        cls, table: Table, rows: Rows, normalizer: Normalizer, chosen: Index, present: Mask | None = None
    ) -> "Glimpse":
        numeric = np.delete(np.arange(table.shape[1]), list(table.levels))
        watched = spaced(numeric, N_SENTINELS)
        features = np.union1d(
            watched if present is None else watched[present[watched]],
            np.intersect1d(chosen, numeric, assume_unique=True),
        )
        samples, read = spaced(rows.index, MOST_SAMPLES), np.union1d(features, chosen)
        part, places = table.take(read), read.searchsorted(features)
        normalised = normalizer.apply(part, read, normalizer.libraries(table))
        raw, values = (each[:, places] for each in both_values(part, normalised, samples))
        return cls(samples, features, raw, values, normalised.take(read.searchsorted(chosen)))


@dataclass(frozen=True, eq=False)
class ScaleCheck:
    """Summaries of the watched `features` after normalisation. It holds no training sample."""

    features: Index
    selected: Mask
    low: Floats
    high: Floats
    typical: Floats  # the mean absolute value
    sizes: Floats  # the range of `_sizes` over training samples: on all the features, then on the selected
    whole_share: float  # of the raw values that are not zero
    raw_high: float
    blank_rates: Floats | None = (
        None  # how often each selected feature is blank, in the class in which it most often is
    )
    library_lack: float = 0.0  # the most of a library that a training sample's blanks stood for

    @classmethod
    def learn(cls, seen: Glimpse, chosen: Index) -> "ScaleCheck":
        values, is_blank = seen.values, np.isnan(seen.values)
        typical = _magnitudes(values).sum(axis=0) / np.maximum((~is_blank).sum(axis=0), 1)
        selected = np.isin(seen.features, chosen)
        sizes = [_sizes(values[:, which], typical[which]) for which in (slice(None), selected)]
        return cls(
            seen.features,
            selected,
            np.fmin.reduce(values, axis=0),
            np.fmax.reduce(values, axis=0),
            typical,
            np.array([[size.min(initial=np.inf), size.max(initial=0.0)] for size in sizes]),
            _whole_share(seen.raw),
            float(np.fmax.reduce(seen.raw, axis=None, initial=0.0)),
        )

    def narrowed(self, before: Index, now: Index) -> "ScaleCheck":
        """For a model that has `now` only some of the features that it selected `before`."""
        rates = None if self.blank_rates is None else self.blank_rates[before.searchsorted(now)]
        return replace(self, selected=np.isin(self.features, now), blank_rates=rates)

    def other_scale(self, raw: Floats, values: Floats, describe: Callable[[int], str]) -> str | None:
        """What shows the watched features of some samples to be on another scale, if anything does."""
        return self._other_kind(raw) or self._other_units(values, describe) or self._other_level(values)

    def _other_kind(self, raw: Floats) -> str | None:
        was_counts, was_logs = (
            self.whole_share > 0.9 and self.raw_high > 2,
            self.whole_share < 0.2 and self.raw_high <= LARGEST_LOG,
        )
        if not (was_counts or was_logs) or np.count_nonzero(np.abs(raw) > 0) < FEWEST_VALUES:
            return None
        whole, high = _whole_share(raw), np.fmax.reduce(raw, axis=None)
        if was_counts and whole < 0.2 and high <= LARGEST_LOG:
            return f"the model was trained on raw counts, and these look like logarithms (up to {high:.3g})"
        if was_logs and whole > 0.9 and high > 2:
            return f"the model was trained on log values, and these look like raw counts (up to {high:.6g})"
        return None

    def _other_level(self, values: Floats) -> str | None:
        """Judge by all the watched features if the data has most of them, and else by the selected ones."""
        broad = 2 * np.count_nonzero(~np.isnan(values).all(axis=0)) > len(self.features)
        which = (self.high > self.low) & (broad | self.selected)
        seen = ~np.isnan(values[:, which])
        if seen.sum() < FEWEST_VALUES:
            return None
        outside = self._beyond(values, MARGIN)[:, which].sum(axis=1) / np.maximum(seen.sum(axis=1), 1)
        if outside.max() > 0.5 and (share := np.median(outside[seen.any(axis=1)])) > 0.5:
            return f"in a typical sample, {share:.0%} of the features lie outside their training range"
        which = broad | self.selected
        sizes, (least, most) = _sizes(values[:, which], self.typical[which]), self.sizes[int(not broad)]
        if len(sizes) and not least / SIZE_FACTOR <= (size := median(sizes.tolist())) <= most * SIZE_FACTOR:
            return f"its values are typically {size:.2g} times those in training (another platform?)"
        return None

    def _other_units(self, values: Floats, describe: Callable[[int], str]) -> str | None:
        far = self._beyond(values, FAR_RANGES) | ((self.low > 0) & (values < self.low / FAR_FACTOR))
        if not far.any():
            return None
        seen = np.count_nonzero(~np.isnan(values), axis=0)
        off = self.selected & (far.sum(axis=0) > 0.9 * seen)
        if not (off & (seen >= 3)).any() and 2 * off.sum() <= self.selected.sum():
            return None
        j = int(off.argmax())
        return (
            f"{describe(self.features[j])} is typically {np.nanmedian(values[:, j]):.3g}, and ranged "
            f"from {self.low[j]:.3g} to {self.high[j]:.3g} in training (other units?)"
        )

    def _beyond(self, values: Floats, ranges: float) -> Mask:
        margin = ranges * (self.high - self.low)
        return np.asarray((values < self.low - margin) | (values > self.high + margin))


def spaced(index: Index, most: int) -> Index:
    return index if len(index) <= most else index[np.arange(most) * len(index) // most]


def both_values(raw: Table, normalised: Table, samples: Index) -> tuple[Floats, Floats]:
    """The samples' values in two tables, as one array if they are the same table."""
    given = raw.matrix.values(samples).astype(np.float64)
    return given, given if normalised is raw else normalised.matrix.values(samples).astype(np.float64)


def _magnitudes(values: Floats) -> Floats:
    """The absolute values, with zero for a missing one."""
    magnitudes: Floats = np.abs(values)
    return np.fmax(magnitudes, 0.0, out=magnitudes)


def _sizes(values: Floats, typical: Floats) -> Floats:
    """How large each sample's values are, as a multiple of the usual for the same features."""
    usual = np.einsum("ij,j->i", ~np.isnan(values), typical)
    return np.asarray(_magnitudes(values).sum(axis=1)[usual > 0] / usual[usual > 0])


def _whole_share(raw: Floats) -> float:
    values = raw[np.abs(raw) > 0]
    return float(np.count_nonzero(values == np.rint(values)) / len(values)) if len(values) else 0.5
