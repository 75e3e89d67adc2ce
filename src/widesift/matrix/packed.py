"""Genotypes at two bits a call, as a PLINK bed file holds them."""

from functools import lru_cache
from typing import Any

import numpy as np

from widesift._runtime.compiling import kernel
from widesift._runtime.simd import FIELD, count_pairs
from widesift._runtime.vectors import LANES, aligned
from widesift._types import Array, Floats, Index
from widesift.matrix.base import ALL, DECODED_CELLS, MIN_BLOCK_WIDTH, Matrix, Selector, spans
from widesift.matrix.decoding import read_only
from widesift.matrix.rows import Rows
from widesift.screening.fold_classes import FoldClasses, RowPatterns, Summarise

# Counting takes one pass of the bits for each group. Past this many, decoding is quicker.
MOST_GROUPS = 256
# A block of this many calls takes some milliseconds to count.
COUNTED_CELLS = 1 << 26


class Packed(Matrix):
    """Counts of an allele. `calls` has a row of bytes for each site, and is often a mapped file.

    A byte holds four calls, lowest bits first: 00 is two copies, 01 missing, 10 one and 11 none.
    `rows` and `columns` select among its `n_samples` samples and its sites without reading them.
    """

    def __init__(
        self, calls: Array, n_samples: int, rows: Index | None = None, columns: Index | None = None
    ) -> None:
        self.calls, self.n_samples, self.rows, self.columns = calls, n_samples, rows, columns
        self.shape = (n_samples if rows is None else len(rows), len(calls if columns is None else columns))

    def take(self, columns: Selector) -> "Packed":
        if self.columns is None and isinstance(columns, slice):
            return Packed(self.calls[columns], self.n_samples, self.rows)
        sites = (np.arange(len(self.calls)) if self.columns is None else self.columns)[columns]
        return Packed(self.calls, self.n_samples, self.rows, np.asarray(sites, np.intp))

    def take_rows(self, rows: Index) -> "Packed":
        return Packed(
            self.calls, self.n_samples, rows if self.rows is None else self.rows[rows], self.columns
        )

    def values(self, rows: Selector = ALL) -> Array:
        return self._decode(rows, np.zeros(self.shape[1]), np.nan, np.float32)

    def centred(self, rows: Selector, mean: Floats) -> Floats:
        return self._decode(rows, np.array(mean), 0.0, np.float64)

    def _decode(self, rows: Selector, mean: Floats, missing: float, dtype: Any) -> Array:
        samples = np.array((np.arange(self.n_samples) if self.rows is None else self.rows)[rows])
        sites = np.arange(len(self.calls)) if self.columns is None else np.array(self.columns)
        out = np.empty((len(sites), len(samples)), dtype)
        _unpack(read_only(self.calls), sites, samples, mean, missing, np.empty(4, dtype), out)
        return out.T

    def first_infinity(self) -> None:
        return None

    def table_blocks(self, strata: FoldClasses, cells: int = DECODED_CELLS) -> list[slice]:
        return super().table_blocks(strata, COUNTED_CELLS if self._masks(strata) is not None else cells)

    def block_tables(self, strata: FoldClasses, n_slices: Index, summarise: Summarise) -> Floats:
        tables = self._tables(strata) if n_slices.min() >= 3 else None
        if tables is not None:
            return np.array([summarise(fold) for fold in tables])
        parts = spans(self.shape[1], max(MIN_BLOCK_WIDTH, DECODED_CELLS // self.shape[0]))
        return np.concatenate(
            [Matrix.block_tables(self.take(span), strata, n_slices[span], summarise) for span in parts], -1
        )

    def block_moments(self, rows: Rows) -> Floats:
        if (tables := self._tables(_unclassed(rows))) is None:
            return super().block_moments(rows)
        none, one, two = tables[0, 0]
        present = none + one + two
        divisor = np.maximum(present, 1)
        squares = (one * (none + two) + 4 * none * two) / divisor
        return np.array([(one + 2 * two) / divisor, np.sqrt(squares / rows.total), present == rows.total])

    def block_extremes(self, rows: Rows) -> Floats:
        if (tables := self._tables(_unclassed(rows))) is None:
            return super().block_extremes(rows)
        out = np.zeros((3, self.shape[1]))
        out[1] = np.where(tables[0, 0, 2] > 0, 2, tables[0, 0, 1] > 0)
        return out

    def _masks(self, strata: FoldClasses) -> Array | None:
        """For each group, the low bit of each of its stored samples. None if bits cannot be counted."""
        groups = strata.groups
        if groups is None or len(groups.starts) > MOST_GROUPS or self.n_samples >> FIELD:
            return None
        made = groups.masks
        if made is None or made[0] is not self.rows:
            made = groups.masks = self.rows, _group_masks(groups, self.rows, self.n_samples)
        return made[1]

    def _tables(self, strata: FoldClasses) -> Floats | None:
        """The counts (folds, classes, 3, columns) of 0, 1 and 2."""
        if strata.groups is None or (masks := self._masks(strata)) is None:
            return None
        calls = read_only(self.calls if self.columns is None else self.calls[self.columns])
        counts, sizes = np.empty((len(masks), 3, len(calls))), np.diff(strata.groups.starts)
        words = aligned(masks.shape[1:], np.uint64)
        _count_calls(calls, masks, sizes, words, words.view(np.uint8), np.empty(3, np.int64), counts)
        return strata.groups.tables(counts)


@kernel
def _unpack(
    calls: Array, sites: Index, samples: Index, mean: Floats, missing: float, meanings: Array, out: Array
) -> None:
    for j in range(len(sites)):
        meanings[0], meanings[1], meanings[2], meanings[3] = 2 - mean[j], missing, 1 - mean[j], 0 - mean[j]
        site = np.uint64(sites[j])
        for i in range(len(samples)):
            octet = calls[site, np.uint64(samples[i] >> 2)]
            out[j, i] = meanings[np.uint64(octet >> 2 * (samples[i] & 3) & 3)]


@lru_cache(maxsize=32)
def _unclassed(rows: Rows) -> FoldClasses:
    return FoldClasses([rows], np.zeros(len(rows.weights), np.intp))


def _group_masks(groups: RowPatterns, rows: Index | None, n_samples: int) -> Array | None:
    samples, sizes = groups.order if rows is None else rows[groups.order], np.diff(groups.starts)
    if len(np.unique(samples)) < len(samples):  # a bit cannot count twice
        return None
    masks = aligned((len(sizes), -(-n_samples // (32 * LANES)) * LANES * 8), np.uint8)
    masks.fill(0)
    places = np.repeat(np.arange(len(sizes)), sizes), samples >> 2
    np.add.at(masks, places, (1 << 2 * (samples & 3)).astype(np.uint8))
    return masks.view(np.uint64)


@kernel
def _count_calls(
    calls: Array, masks: Array, sizes: Index, words: Array, octets: Array, bits: Array, out: Floats
) -> None:
    """out[group, value, site]. `words` and `octets` are two views of one scratch row."""
    for j in range(len(calls)):
        for i in range(calls.shape[1]):
            octets[i] = calls[j, i]
        for group in range(len(masks)):
            count_pairs((words, masks, group * len(words), len(words) // LANES, bits))
            both, high, either = bits[0], bits[1], bits[2]
            out[group, 0, j], out[group, 1, j], out[group, 2, j] = both, high - both, sizes[group] - either
