"""What the training values looked like, so that new data on another scale can be refused.

A linear rule gives such data confident and wrong labels. The checks judge a batch by its majority, so a
few odd samples, or a shift of the size that batches of one assay show, go through.
"""

from dataclasses import dataclass

import numpy as np

from widesift._types import Floats, Index, Mask
from widesift.matrix import Rows, Table
from widesift.recipe.normalization import LARGEST_LOG, Normalizer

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
# Genes that a new batch may lack, as a share of the library. It shifts each log value by at most this much.
ABSENT_LIBRARY = 0.05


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
    library_shares: Floats  # each feature's share of the library, if the model divides by it

    @classmethod
    def learn(cls, table: Table, rows: Rows, normalizer: Normalizer, chosen: Index) -> "ScaleCheck":
        numeric = np.setdiff1d(
            np.arange(table.shape[1]), np.fromiter(table.levels, np.intp), assume_unique=True
        )
        features = np.union1d(
            _spaced(numeric, N_SENTINELS), np.intersect1d(chosen, numeric, assume_unique=True)
        )
        raw, values = _watch(table, _spaced(rows.index, MOST_SAMPLES), features, normalizer)
        seen = ~np.isnan(values)
        typical = _magnitudes(values).sum(axis=0) / np.maximum(seen.sum(axis=0), 1)
        selected = np.isin(features, chosen)
        sizes = [_sizes(values[:, which], typical[which]) for which in (slice(None), selected)]
        shares = np.zeros(0)
        if normalizer.method == "library":
            shares = table.matrix.moments([rows])[0].mean * normalizer.measured
            shares /= shares.sum() or 1.0
        return cls(
            features,
            selected,
            np.fmin.reduce(values, axis=0),
            np.fmax.reduce(values, axis=0),
            typical,
            np.array([[size.min(initial=np.inf), size.max(initial=0.0)] for size in sizes]),
            _whole_share(raw),
            float(np.fmax.reduce(raw, axis=None, initial=0.0)),
            shares.astype(np.float32),
        )

    def check_coverage(self, present: Mask) -> None:
        absent = float(self.library_shares[~present].sum()) if len(self.library_shares) else 0.0
        if absent > ABSENT_LIBRARY:
            summed = self.library_shares > 0
            raise ValueError(
                f"the model divides by library size, but the data has {(present & summed).sum():,} of the "
                f"{summed.sum():,} features that it sums over ({1 - absent:.0%} of the training counts); "
                "give all the features, or fit a model on only those that you measure"
            )

    def check_scale(self, table: Table, present: Mask, normalizer: Normalizer) -> None:
        raw, values = _watch(table, _spaced(np.arange(len(table)), MOST_SAMPLES), self.features, normalizer)
        usable = present[self.features] & ~np.isin(self.features, list(table.levels))
        raw[:, ~usable] = values[:, ~usable] = np.nan
        cause = self._other_kind(raw) or self._other_units(values, table) or self._other_level(values)
        if cause:
            raise ValueError(f"the data is on another scale than the training data: {cause}")

    def _other_kind(self, raw: Floats) -> str | None:
        if np.count_nonzero(np.abs(raw) > 0) < FEWEST_VALUES:
            return None
        whole, high = _whole_share(raw), np.fmax.reduce(raw, axis=None)
        if self.whole_share > 0.9 and self.raw_high > 2 and whole < 0.2 and high <= LARGEST_LOG:
            return f"the model was trained on raw counts, and these look like logarithms (up to {high:.3g})"
        if self.whole_share < 0.2 and self.raw_high <= LARGEST_LOG and whole > 0.9 and high > 2:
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
        if (share := np.median(outside[seen.any(axis=1)])) > 0.5:
            return f"in a typical sample, {share:.0%} of the features lie outside their training range"
        which = broad | self.selected
        size, (least, most) = (
            np.median(_sizes(values[:, which], self.typical[which])),
            self.sizes[int(not broad)],
        )
        if not least / SIZE_FACTOR <= size <= most * SIZE_FACTOR:
            return f"its values are typically {size:.2g} times those in training (another platform?)"
        return None

    def _other_units(self, values: Floats, table: Table) -> str | None:
        far = self._beyond(values, FAR_RANGES) | ((self.low > 0) & (values < self.low / FAR_FACTOR))
        seen = np.count_nonzero(~np.isnan(values), axis=0)
        off = self.selected & (far.sum(axis=0) > 0.9 * seen)
        if not (off & (seen >= 3)).any() and 2 * off.sum() <= self.selected.sum():
            return None
        j = int(off.argmax())
        return (
            f"{table.describe(self.features[j])} is typically {np.nanmedian(values[:, j]):.3g}, and ranged "
            f"from {self.low[j]:.3g} to {self.high[j]:.3g} in training (other units?)"
        )

    def _beyond(self, values: Floats, ranges: float) -> Mask:
        margin = ranges * (self.high - self.low)
        return np.asarray((values < self.low - margin) | (values > self.high + margin))


def _spaced(index: Index, most: int) -> Index:
    return index if len(index) <= most else index[np.arange(most) * len(index) // most]


def _watch(table: Table, samples: Index, features: Index, normalizer: Normalizer) -> tuple[Floats, Floats]:
    """The raw and the normalised values of some samples and features, as one array if they are equal."""
    part = table.take(features)
    libraries = normalizer.libraries(table) if normalizer.method == "library" else None
    raw = part.matrix.values(samples).astype(np.float64)
    if normalizer.method == "none":
        return raw, raw
    return raw, normalizer.apply(part, features, libraries).matrix.values(samples).astype(np.float64)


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
    return float(np.mean(values == np.round(values))) if len(values) else 0.5
