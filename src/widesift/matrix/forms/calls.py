"""Genotypes at two bits a call, as a PLINK bed file holds them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from widesift._runtime.compiling import kernel
from widesift._runtime.simd import FIELD, count_pairs, read_only
from widesift._runtime.vectors import LANES, aligned
from widesift._types import Array, Floats, Index


@dataclass(frozen=True, eq=False)
class PackedCalls:
    """Counts of an allele. `octets` has a row for each site, and `samples` says which call each row of X is.

    A byte holds four calls, lowest bits first: 00 is two copies, 01 missing, 10 one and 11 none.
    """

    octets: Array
    samples: Index

    def unpack(self, sites: Index, mean: Floats, missing: float, dtype: Any) -> Array:
        """X[:, sites] - mean."""
        out, meanings = np.empty((len(sites), len(self.samples)), dtype), np.empty(4, dtype)
        sites, samples, mean = (np.array(each) for each in (sites, self.samples, mean))
        _unpack(read_only(self.octets), sites, samples, mean, missing, meanings, out)
        return out.T

    def count(self, rows: Index, starts: Index) -> Floats | None:
        """How many of each set `rows[starts[g]:starts[g + 1]]` have 0, 1 and 2 copies: (sets, 3, sites).

        It counts bits, and so gives None if a set has a sample twice, or there are too many for its fields.
        """
        n_octets = self.octets.shape[1]
        masks = aligned((len(starts) - 1, -(-n_octets // (8 * LANES)) * 8 * LANES), np.uint8)
        if 4 * n_octets >> FIELD or not _mark(self.samples[rows], starts, masks):
            return None
        counts, scratch = np.empty((len(masks), 3, len(self.octets))), aligned(masks.shape[1:], np.uint8)
        words = masks.view(np.uint64), scratch.view(np.uint64)
        _count(read_only(self.octets), *words, scratch, np.diff(starts), np.empty(3, np.int64), counts)
        return counts


@kernel
def _unpack(
    octets: Array, sites: Index, samples: Index, mean: Floats, missing: float, meanings: Array, out: Array
) -> None:
    for j in range(len(sites)):
        meanings[0], meanings[1], meanings[2], meanings[3] = 2 - mean[j], missing, 1 - mean[j], 0 - mean[j]
        site = np.uint64(sites[j])
        for i in range(len(samples)):
            octet = octets[site, np.uint64(samples[i] >> 2)]
            out[j, i] = meanings[np.uint64(octet >> 2 * (samples[i] & 3) & 3)]


@kernel
def _mark(samples: Index, starts: Index, masks: Array) -> bool:
    """Set the low bit of each sample's call in its set's mask. False if one is set twice."""
    twice = 0
    for group in range(len(masks)):
        mask = masks[group]
        for i in range(len(mask)):
            mask[i] = 0
        for sample in samples[starts[group] : starts[group + 1]]:
            at, bit = np.uint64(sample >> 2), 1 << 2 * (sample & 3)
            twice |= mask[at] & bit
            mask[at] |= bit
    return twice == 0


@kernel
def _count(
    octets: Array, masks: Array, words: Array, scratch: Array, sizes: Index, bits: Array, out: Floats
) -> None:
    """`words` and `scratch` are two views of one row."""
    for j in range(len(octets)):
        for i in range(octets.shape[1]):
            scratch[i] = octets[j, i]
        for group in range(len(masks)):
            count_pairs((words, masks, group * len(words), len(words) // LANES, bits))
            both, high, either = bits[0], bits[1], bits[2]
            out[group, 0, j], out[group, 1, j], out[group, 2, j] = both, high - both, sizes[group] - either
