"""Twins: columns with a correlation of ±1, between which the lasso penalty cannot choose."""

from functools import lru_cache

import numpy as np

from widesift._types import Floats, Index

# Parallel columns have parallel products with any vectors. With four random ones, other columns agree to
# within the tolerance with a probability near 1e-30 a pair.
N_PROBES, TOLERANCE = 4, 1e-10


@lru_cache(maxsize=4)
def probes(n_rows: int) -> Floats:
    return np.random.default_rng(0).standard_normal((N_PROBES, n_rows))


def find_twins(signatures: Floats, weights: Floats) -> Index:
    """The column that stands for each column: the first among the cheapest of its twins.

    `signatures` is `probes @ X`. A column of infinite weight stands for itself.
    """
    leader = np.arange(len(weights))
    lengths = np.sqrt(np.einsum("ij,ij->j", signatures, signatures))
    usable = ((lengths > 0) & np.isfinite(weights)).nonzero()[0]
    keys = np.abs(signatures[0, usable]) / lengths[usable]
    ordered = np.sort(keys)
    close = np.diff(ordered) <= TOLERANCE
    if not close.any():
        return leader
    shared = np.unique(np.concatenate([ordered[:-1][close], ordered[1:][close]]))
    suspects = usable[shared[np.minimum(shared.searchsorted(keys), len(shared) - 1)] == keys]
    directions = signatures[:, suspects] / (lengths[suspects] * np.copysign(1.0, signatures[0, suspects]))
    family = np.zeros(len(suspects), dtype=np.intp)
    for coordinate in directions:  # split each family wherever the next coordinate jumps
        order = np.lexsort((coordinate, family))
        jumps = (np.diff(family[order]) != 0) | (np.diff(coordinate[order]) > TOLERANCE)
        family[order] = np.concatenate([[0], jumps.cumsum()])
    unit_cost = weights[suspects] / lengths[suspects]
    cheapest, first = np.full(len(suspects), np.inf), np.full(len(suspects), len(weights))
    np.minimum.at(cheapest, family, unit_cost)
    eligible = unit_cost <= cheapest[family] * (1 + TOLERANCE)
    np.minimum.at(first, family[eligible], suspects[eligible])
    leader[suspects] = first[family]
    return leader
